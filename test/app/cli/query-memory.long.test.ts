import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { DuckDBInstance } from "@duckdb/node-api";
import { afterAll, beforeAll, expect, test } from "vitest";
import { quote } from "../../../core/sql/text.ts";
import { bin, Folder } from "./command.ts";

const count = 3_000_000;
const wideCount = 150_000;
const memoryMiB = 128;
const start = Date.parse("2026-01-01");
/** It has no types, so Node.js can load it as it is. */
const peakMemory = readFileSync(new URL("../../bench/peak-memory.ts", import.meta.url), "utf8");
const project = new Folder({
  "continuum.config.ts": `import { defineConfig, stream, t } from "continuum-pipeline";
    const columns = { n: t.int(), note: t.string(), price: t.decimal(10, 2), ratio: t.float(), at: t.timestamp() };
    const streams = ["orders", "wide"].map((name) => stream(name, { columns, time: "at" }));
    export default defineConfig({ streams, memory: process.env.MEMORY });`,
  "peak.mjs": `${peakMemory}\nprocess.on("exit", () => console.error("peak", peakGiB() * 1024));`,
});
afterAll(() => project.remove());
beforeAll(async () => {
  const connection = await (await DuckDBInstance.create()).connect();
  for (const [name, rows, repeats] of [
    ["orders", count, 1],
    ["wide", wideCount, 60],
  ] as const) {
    await connection.run(`COPY (SELECT n, repeat(md5(n::VARCHAR), ${repeats}) AS note, (n / 100)::DECIMAL(10, 2) AS price,
      n / 7 AS ratio, epoch_ms(${start} + n * 1000) AS "at" FROM range(${rows}) _numbers(n))
      TO ${quote(project.file("in.parquet"))} (ROW_GROUP_SIZE 8192)`);
    await project.text(`ingest ${name} in.parquet --archive`);
  }
  connection.closeSync();
}, 1_200_000);

/** Queries the first `rows`. A slow reader takes nothing for a while, and so would let a careless writer pile it all up. */
async function measure(name: string, rows: number, flags: string, isSlow: boolean) {
  const to = new Date(start + rows * 1000).toISOString();
  const child = spawn(process.execPath, ["--import=./peak.mjs", bin, "query", name, "--to", to, ...flags.split(" ")], {
    cwd: project.path,
    env: { ...process.env, MEMORY: `${memoryMiB}MiB` },
  });
  const ended = once(child, "close");
  const stderr = child.stderr.toArray();
  let bytes = 0;
  for await (const chunk of child.stdout) {
    if (isSlow && bytes === 0) await sleep(5000);
    bytes += chunk.length;
  }
  const [status] = await ended;
  const notes = (await stderr).join("");
  expect(status, notes).toBe(0);
  if (flags.includes("--output")) bytes = statSync(project.file("out")).size;
  return { bytes, peakMiB: Math.round(Number(/peak (\S+)/.exec(notes)[1])) };
}

const toPipe = ["table", "csv", "jsonl", "arrow", "parquet"].map((format) => `--format ${format}`);
const toFile = ["csv", "arrow", "parquet"].map((format) => `--format ${format} --output out`);

test.each([...toPipe, "--json", ...toFile])(
  "with %s, ten times the rows take no more memory than DuckDB may use",
  async (flags) => {
    const tenth = await measure("orders", count / 10, flags, false);
    const all = await measure("orders", count, flags, true);
    console.log(`${flags}: ${tenth.peakMiB} MiB, then ${all.peakMiB} MiB for ${Math.round(all.bytes / 2 ** 20)} MiB`);
    expect(all.bytes).toBeGreaterThan(9 * tenth.bytes);
    expect(all.peakMiB - tenth.peakMiB).toBeLessThan(memoryMiB * (5 / 8));
  },
);

test.each(["csv", "arrow", "parquet"])("as %s, rows too wide for DuckDB's sort are written too", async (format) => {
  const half = await measure("wide", wideCount / 2, `--format ${format}`, false);
  const all = await measure("wide", wideCount, `--format ${format}`, false);
  console.log(`wide ${format}: ${half.peakMiB} MiB, then ${all.peakMiB} MiB`);
  expect(all.bytes).toBeGreaterThan(1.9 * half.bytes);
  expect(all.peakMiB - half.peakMiB).toBeLessThan(memoryMiB * (5 / 8));
});
