import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { s3 } from "../../../../../app/index.ts";
import { Folder } from "../../../../app/cli/command.ts";
import { freshBucket, s3Options } from "../../../../services.ts";
import { byId, columnsOf, tableProject } from "./tables.ts";
import { create, runSpark, writeWithPyiceberg, writeWithSpark } from "./write-tables.ts";

function freshWarehouse(): string {
  const warehouse = mkdtempSync(join(tmpdir(), "continuum-warehouse-"));
  onTestFinished(() => rmSync(warehouse, { recursive: true, force: true }));
  return warehouse;
}

test("a table that pyiceberg writes to S3 gives the rows that pyiceberg reads", async () => {
  const [lake, bucket] = [await freshBucket(), await freshBucket()];
  const name = "pyiceberg/typed";
  const written = await writeWithPyiceberg(`s3://${lake}`);
  const { load, plainRows } = await tableProject(columnsOf[name], {}, { store: s3({ ...s3Options, bucket }) });
  await load(`s3a://${lake}/${name}/`);
  expect(await plainRows()).toEqual(byId(written[name]));
});

test("Spark's tables give the rows that Spark reads, and the refused ones load after their remedies", async () => {
  const warehouse = freshWarehouse();
  for (const [name, rows] of Object.entries(await writeWithSpark(warehouse))) {
    const { load, plainRows } = await tableProject(columnsOf[name]);
    await load(join(warehouse, name));
    expect(await plainRows()).toEqual(byId(rows));
  }
  const { load, plainRows } = await tableProject();
  const refused = ["vectors", "orc"];
  const folders = refused.map((name) => join(warehouse, "spark", name));
  for (const folder of folders) await expect(load(folder)).rejects.toThrow(/deletion vectors|ORC/);
  await runSpark(warehouse, [
    "ALTER TABLE lake.spark.orc SET TBLPROPERTIES ('write.format.default' = 'parquet')",
    ...refused.map(
      (name) => `CALL lake.system.rewrite_data_files(table => 'spark.${name}', options => map('rewrite-all', 'true'))`,
    ),
  ]);
  await load(folders);
  expect((await plainRows()).map(({ id }) => id)).toEqual([0, 0, 1, 2, 2]);
});

const config = `import { count, defineConfig, job, stream, sum, t, tumbling } from "continuum-pipeline";
const orders = stream("orders", { columns: { id: t.int(), at: t.timestamp(), note: t.string() }, time: "at" });
const totals = orders.window(tumbling("1d")).aggregate((row) => ({ rows: count(), ids: sum(row.id) }));
export default defineConfig({ streams: [orders], jobs: [job("totals", totals)], memory: "512MiB" });`;

/** Linux keeps the most that a process has had resident. */
function peakMiB(pid: number): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) / 1024;
}

test.each([
  { rows: 6_000_000, repeats: 4 },
  { rows: 60_000, repeats: 400 },
])("$rows rows, more than fit in memory, load with their deletes after a kill", async ({ rows, repeats }) => {
  const warehouse = freshWarehouse();
  await runSpark(warehouse, [
    create("large", "(id BIGINT, at TIMESTAMP, note STRING)"),
    `INSERT INTO lake.spark.large SELECT id, timestamp_millis(1709251200000 + id), repeat(md5(string(id)), ${repeats})
      FROM range(0, ${rows}, 1, 2)`,
    "DELETE FROM lake.spark.large WHERE id % 3 = 1",
    "DELETE FROM lake.spark.large WHERE id % 1000 = 0",
  ]);
  const folder = new Folder({ "continuum.config.ts": config });
  onTestFinished(() => folder.remove());
  const command = `ingest orders ${warehouse}/spark/large --archive`;

  const killed = folder.start(command);
  const isSegment = (path: string) => /segments.*\.parquet$/.test(path);
  const hasWritten = () => readdirSync(folder.path, { recursive: true }).some(isSegment);
  await vi.waitUntil(() => hasWritten() || killed.child.exitCode !== null, { timeout: 600_000 });
  killed.child.kill("SIGKILL");
  expect(await killed.ended).toMatchObject({ signal: "SIGKILL" });

  const { child, ended } = folder.start(command);
  let peak = 0;
  const watch = setInterval(() => {
    peak = Math.max(peak, peakMiB(child.pid));
  }, 100);
  child.once("exit", () => clearInterval(watch));
  expect(await ended).toMatchObject({ status: 0 });
  expect(peak).toBeLessThan(700);

  const expected = { rows: 0, ids: 0 };
  for (let id = 0; id < rows; id++) {
    if (id % 3 === 1 || id % 1000 === 0) continue;
    expected.rows++;
    expected.ids += id;
  }
  await folder.text("run --once");
  expect(JSON.parse(await folder.text("query totals --format jsonl"))).toMatchObject(expected);
});
