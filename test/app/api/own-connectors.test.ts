import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { defineConfig, job, open, stream, sum, t, tumbling } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { memoryCatalog, memoryLog, memoryStore } from "./memory-connectors.ts";

test("a log, a store and a catalog compile against the package's declarations alone", () => {
  const tsc = join(import.meta.dirname, "../../../node_modules/.bin/tsc");
  const { status, stdout, stderr } = spawnSync(tsc, ["-p", import.meta.dirname], { encoding: "utf8" });
  expect({ status, errors: stdout + stderr }).toEqual({ status: 0, errors: "" });
});

test("a job runs on them, and goes on from them alone in an empty folder", async () => {
  const sales = stream("sales", { columns: { shop: t.string(), cents: t.int(), at: t.timestamp() }, time: "at" });
  const hourly = job(
    "hourly",
    sales.window(tumbling("1h")).aggregate(({ cents }) => ({ cents: sum(cents) })),
  );
  const sale = (cents: number, time: string) => ({ shop: "north", cents, at: `2024-03-01T${time}:00Z` });
  const objects = new Map<string, Uint8Array>();
  const config = defineConfig({
    jobs: [hourly],
    threads: 1,
    log: memoryLog(),
    store: memoryStore(objects),
    catalog: memoryCatalog(),
  });

  const root = mkdtempSync(join(tmpdir(), "continuum-own-connectors-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));

  const first = await open({ ...config, directory: "first" }, { root });
  try {
    await first.append(sales, [sale(100, "00:10"), sale(20, "01:10")], { key: "shop" });
    await first.run({ once: true });
    await first.archive({ trim: true });
  } finally {
    await first.close();
  }
  expect([...objects.keys()]).toContainEqual(expect.stringContaining("streams/sales/segments/"));

  const second = await open({ ...config, directory: "second" }, { root });
  try {
    await second.append(sales, [sale(3, "00:20"), sale(4, "02:10")]);
    await second.run({ once: true });
    expect((await second.query(hourly)).map(({ cents }) => cents)).toEqual([103, 20, 4]);
    expect((await second.query(sales)).map(({ cents }) => cents)).toEqual([100, 3, 20, 4]);
    expect(await second.verify()).toMatchObject({ ok: true, faults: [] });
  } finally {
    await second.close();
  }
  // None of the embedded connectors stood in for these.
  expect(readdirSync(join(root, "second"))).toEqual(["cache"]);
});
