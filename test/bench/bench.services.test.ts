import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runScript, tinyBench, tinyFolder } from "./tiny-run.ts";

const bulk =
  "rerun checks diff sql cold-rerun both-jobs catch-up memory-rerun memory-once recovery q4 avro late-repair iceberg-cost history-postgres fleet task-costs feed-poll";
/** The parts that are left out run the same code as these at other sizes, or are in `bench.long.test.ts`. */
const live =
  "live-flink idle process join chained by-hand contention steady-rate waiting-48h waiting-process stddev views-100";

const measures = [
  /^An idle run on Kafka: \d/m,
  /^An idle run of \d+ streams on Kafka: \d/m,
  ...["rollup", "reconcile"].flatMap((job) => [
    new RegExp(`^B5\\. Re-run of ${job} .* DuckDB: \\d`, "m"),
    new RegExp(`^Re-run of ${job} .* Spark: not compared\\n +Continuum \\d`, "m"),
    new RegExp(`^B6\\. Re-run of ${job} .* in S3, cold cache to warm: \\d`, "m"),
  ]),
  ...["a job", "Parquet", "CSV", "Parquet by --key"].map(
    (other) => new RegExp(`^Diff of .* against ${other}, .*: \\d`, "m"),
  ),
  /^SQL over .* a join with payments, .*: \d/m,
  /^B1\. run --once .* Flink in batch mode: not compared\n +Continuum \d/m,
  /^B2\. A live run .* Flink streaming: not compared\n +Continuum \d/m,
  /^Catching up .* in Avro .* JSON: \d/m,
  /^B4\. Catching up .* kcat draining them: \d/m,
  /^Catching up .* kafkajs consumer: \d/m,
  /^B3\. NEXMark q4 .*\n +Continuum \d/m,
  /^S5\. First new result .* by backlog: \d/m,
  /^L2\. Latency of process .* p99: \d/m,
  /^L2\. Latency of join .* p99: \d/m,
  /^Latency through a lookup and two jobs .* p99 to one aggregate: \d/m,
  /^L3\. Latency of aggregate .* p99: \d/m,
  /^L4\. \d+ views .* clients, p99: \d/m,
  /^L6\. Latency .* p99 to alone: \d/m,
  /^L7\. Highest steady rate .*: \d/m,
  /^S2\. Live records through reconcile .*: \d/m,
  /^Live records through process.*: \d/m,
  /^Processor time of a live record in stddev.*: \d/m,
  /^S3\. Repair .*: \d/m,
  /^A late record, repaired and published, .*: \d/m,
  /^100 changed rows of a table, .*: \d/m,
  /^S1\. A commit on PostgreSQL, by segments: \d/m,
  /^S4\. Peak memory of a re-run, by orders: \d/m,
  /^S4\. Peak memory of run --once catching up, by orders: \d/m,
  /^B7\. A re-run in plain TypeScript .* workers: \d/m,
  /^A poll of the global log .*: \d/m,
];

test("the benchmark checks and prints its measures on a tiny input, and its results make a chart", async () => {
  const folder = tinyFolder();
  const [results, chart] = [join(folder, "results.jsonl"), join(folder, "chart.svg")];

  // The live measures mostly wait for the clock, so they run beside the others.
  const stdout = (await Promise.all([bulk, live].map((names) => tinyBench(results, names)))).join("");
  for (const measure of measures) expect(stdout).toMatch(measure);

  await runScript("draw-chart.ts", results, chart);
  const svg = readFileSync(chart, "utf8");
  expect(svg).toContain("S3. Repair");
  expect(svg).not.toMatch(/NaN|undefined/);
}, 300_000);
