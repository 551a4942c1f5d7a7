import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { loadConfig } from "../../../app/cli/load-config.ts";
import { testProject } from "../../core/project.ts";
import { setLimits } from "../../core/set-limits.ts";

/** Each process that makes a call leaves a file with its id. */
const configText = (folder: string, version: string) => `
import { writeFileSync } from "node:fs";
import { defineConfig, job, stream, t } from "continuum-pipeline";
const columns = { "the 'key'": t.decimal(6, 2), more: t.json(), at: t.timestamp() };
const flow = stream("pings", { columns, time: "at", lateness: "0s" }).process("silence", {
  key: "the 'key'",
  columns,
  onEvent({ more, at }, state) {
    writeFileSync(${JSON.stringify(join(folder, "pid "))} + process.pid, "");
    state.set("more", more);
    state.setTimer("quiet", at.getTime() + 3000);
  },
  onTimer: ({ key, at }, state, emit) => emit({ ...key, more: state.get("more"), at }),
});
export default defineConfig({ jobs: [job("silent", flow, { version: "${version}" })] });`;

test("with no fleet, child processes make a re-run's calls, and this one does if they can't", async () => {
  setLimits({ childProcessRecordsMin: 10 });
  const folder = mkdtempSync(join(tmpdir(), "continuum-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const configFile = join(folder, "continuum.config.ts");
  writeFileSync(configFile, configText(folder, "1"));
  const { app, warnings } = await testProject(await loadConfig(configFile));
  const ping = (_, at) => ({ "the 'key'": `${at % 7}.50`, more: { at }, at: new Date(1000 * at) });
  await app.append("pings", Array.from({ length: 60 }, ping));
  await app.run({ once: true });
  const rows = await app.query("silent");
  expect(rows).toHaveLength(56);

  const parallel = { configFile, processes: 2 };
  const unchanged = { added: 0, changed: 0, removed: 0 };
  expect(await app.rerun("silent", { from: new Date(20_000), parallel })).toMatchObject(unchanged);
  expect(readdirSync(folder).filter((name) => name.startsWith("pid"))).toHaveLength(3);
  expect(warnings).toEqual([]);

  writeFileSync(configFile, configText(folder, "2"));
  expect(await app.rerun("silent", { parallel })).toMatchObject(unchanged);
  expect(warnings).toEqual(Array(2).fill(expect.stringMatching(/this one takes them.*other code/)));
  expect(await app.query("silent")).toEqual(rows);
});
