import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";

/** Rejects unless the script exits with 0. */
const run = (script, ...args) =>
  promisify(execFile)(process.execPath, ["--import", "tsx", fileURLToPath(new URL(script, import.meta.url)), ...args]);

const measures = [
  /^An idle run on Kafka: \d/m,
  ...["rollup", "reconcile"].flatMap((job) => [
    new RegExp(`^1\\. Re-run of ${job} .* DuckDB: \\d`, "m"),
    new RegExp(`^2\\. Re-run of ${job} .* Spark: not compared\\n +Continuum \\d`, "m"),
    new RegExp(`^Re-run of ${job} .* in S3, cold cache to warm: \\d`, "m"),
  ]),
  /^3\. Catching up .* Flink: not compared\n +Continuum \d/m,
  /^Catching up .* kcat draining them: \d/m,
  /^4\. Catching up .* kafkajs consumer: \d/m,
  ...[1, 2, 4, 5, 7, 8, 11].map((query) => new RegExp(`^5\\. NEXMark q${query} .*\\n +Continuum \\d`, "m")),
  /^6\. First new result .* by backlog: \d/m,
  /^Latency .* aggregate, .* p99: \d/m,
  /^Latency .* process, .* p99: \d/m,
  /^8\. Live refresh .*: \d/m,
  /^9\. Repair .*: \d/m,
  /^10\. Peak memory of a re-run, by orders: \d/m,
  /^10\. Peak memory of catching up, by orders: \d/m,
  /^\d+ views .* clients, p99: \d/m,
  /^A re-run in plain TypeScript .* workers: \d/m,
  /^A poll of the global log .*: \d/m,
];

test("the benchmark checks and prints every measure on a tiny input, and its results make a chart", async () => {
  const folder = mkdtempSync(join(tmpdir(), "continuum-bench-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [results, chart] = [join(folder, "results.jsonl"), join(folder, "chart.svg")];

  const { stdout } = await run("main.ts", "--scale", "0.0005", "--runs", "1", "--no-peers", "--results", results);
  for (const measure of measures) expect(stdout).toMatch(measure);

  await run("draw-chart.ts", results, chart);
  const svg = readFileSync(chart, "utf8");
  expect(svg).toContain("9. Repair");
  expect(svg).not.toMatch(/NaN|undefined/);
}, 300_000);
