import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { DuckDBInstance } from "@duckdb/node-api";
import { tableFromIPC } from "apache-arrow";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Folder } from "./command.ts";
import { at, jsonLines } from "./shop.ts";

const count = 30_000;
const project = new Folder({
  "continuum.config.ts": `import { count, defineConfig, job, stream, t } from "continuum-pipeline";
    const columns = { text: t.string(), amount: t.decimal(10, 2), big: t.bigint(), at: t.timestamp() };
    const notes = stream("notes", { columns, time: "at" });
    const total = job("total", notes.groupBy().aggregate(() => ({ notes: count() })));
    export default defineConfig({ jobs: [total] });`,
  "notes.jsonl": jsonLines([
    { text: "=1+1", amount: "-2.50", big: "-9007199254740993", at: at("09:00") },
    ...Array.from({ length: count - 1 }, (_, n) => ({ text: `note ${n}`, amount: "1", big: "1", at: at("10:00") })),
  ]),
});
afterAll(() => project.remove());
beforeAll(async () => {
  await project.text("ingest notes notes.jsonl");
  await project.text("run --once");
});

test("JSON is one document, with bigints and decimals as text", async () => {
  const { rows } = await project.json("query notes");
  expect(rows).toHaveLength(count);
  expect(rows[0]).toMatchObject({ text: "=1+1", amount: "-2.50", big: "-9007199254740993", at: at("09:00") });
  expect(await project.json("query notes --from 2030-01-01")).toEqual({ rows: [] });
});

test("a range on a job with no window gives every row, and says so in plain words", async () => {
  const { status, stdout, stderr } = await project.run("query total --from 2030-01-01 --format csv");
  expect([status, stdout]).toEqual([0, expect.stringContaining(`\n${count},`)]);
  expect(stderr).toMatch(/^"total" groups its records with no window\..*add a window.*\n$/);
});

test("CSV always has its header, and guards text but not numbers", async () => {
  const header = "text,amount,big,at,_id,_status\n";
  expect(await project.text("query notes --format csv --from 2030-01-01")).toBe(header);
  expect(await project.text("query notes -f csv -n 1")).toContain(`${header}'=1+1,-2.50,-9007199254740993,`);
  expect(await project.text("query notes -f csv -n 1 --no-formula-guard")).toContain(`${header}=1+1,`);
});

test("--where filters before --limit, and a wrong value is wrong usage", async () => {
  const { rows } = await project.json("query notes --where text==1+1 --where text=other --where amount=-2.5 -n 1");
  expect(rows).toMatchObject([{ text: "=1+1" }]);
  expect(await project.run("query notes --where big=many -f csv")).toMatchObject({ status: 2, stdout: "" });
});

test("a file's extension picks its format, and binary formats go to a pipe too", async () => {
  expect(await project.json("query notes --output out.parquet")).toMatchObject({ format: "parquet", rowCount: count });
  const connection = await (await DuckDBInstance.create()).connect();
  const counted = await connection.runAndReadAll("SELECT count(*) FROM read_parquet(?)", [project.file("out.parquet")]);
  expect(counted.getRows()).toEqual([[BigInt(count)]]);
  connection.closeSync();

  await project.text("query notes --output out.arrow");
  expect(tableFromIPC(readFileSync(project.file("out.arrow"))).numRows).toBe(count);
  expect(tableFromIPC((await project.run("query notes -f arrow -n 2")).bytes).numRows).toBe(2);
  expect(await project.text("query notes -f parquet -n 2")).toMatch(/^PAR1.*PAR1$/s);
});

test("a query that fails leaves the output file as it was", async () => {
  project.write("kept.csv", "before");
  const files = readdirSync(project.path);
  expect(await project.run("query notes --require complete --output kept.csv")).toMatchObject({ status: 3 });
  expect(await project.run("query notes --output missing/out.csv")).toMatchObject({ status: 2 });
  expect(readFileSync(project.file("kept.csv"), "utf8")).toBe("before");
  expect(readdirSync(project.path)).toEqual(files);
});

test("a slow reader gets every row", async () => {
  const { child, ended } = project.start("query notes --format jsonl");
  await once(child.stdout, "data");
  child.stdout.pause();
  await sleep(500);
  child.stdout.resume();
  expect((await ended).stdout.trimEnd().split("\n")).toHaveLength(count);
});

test("a reader that leaves early is no error", async () => {
  const { child, ended } = project.start("query notes");
  await once(child.stdout, "data");
  child.stdout.destroy();
  expect(await ended).toMatchObject({ status: 0, stderr: "" });
});

test("a signal ends a query whose reader has stalled, and that is a failure", async () => {
  const { child, ended } = project.start("query notes --format jsonl");
  await once(child.stdout, "data");
  child.stdout.pause();
  child.kill("SIGTERM");
  await once(child, "exit");
  child.stdout.resume();
  expect(await ended).toMatchObject({ status: 1, stderr: expect.stringContaining("Stopped by SIGTERM") });
});

test("tail says when a saved cursor takes the place of --from", async () => {
  const command = "tail --once -n 1 --from 2000-01-01 --cursor-file tail.cursor";
  expect(await project.run(command)).toMatchObject({ status: 0, stderr: "" });
  expect((await project.run(command)).stderr).toMatch(/cursor in tail.cursor, so --from and --after don't apply/);
});
