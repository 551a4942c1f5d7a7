import type { DuckDBValue } from "@duckdb/node-api";
import { assert } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import type { Range, Ranges } from "../../base/time/ranges.ts";
import { intersect } from "../../base/time/ranges.ts";
import type { Layer, OutboxEntry } from "../../catalog/job/entries.ts";
import { schemaId } from "../../catalog/schemas.ts";
import type { Relation } from "../../sql/text.ts";
import { names, quote } from "../../sql/text.ts";
import { writtenBounds } from "../parquet/written-statistics.ts";
import type { SqlTask, WriteTask } from "../tasks/task.ts";
import type { ResultTable } from "./read-results.ts";
import { patchMarks } from "./read-results.ts";

/** Rows of one of a job's tables, in a local Parquet file. */
export interface ResultFile {
  readonly path: string;
  readonly rows: number;
  /** From its first row's time to just after its last's. */
  readonly times: Range;
  /** Set if it is in the store already, as a chunk that another worker computed is. */
  readonly file?: Layer["file"];
}

/** Runs a query into a scratch file. Undefined if it gives no rows. Small row groups need less memory. */
export async function writeResults(
  task: Pick<SqlTask, "sql" | "newPath">,
  columns: Schema,
  rows: Relation,
  kind: Layer["kind"],
  inSmallGroups = false,
): Promise<ResultFile | undefined> {
  const path = task.newPath();
  const selected = [...names(columns), "_time", "_id", ...(kind === "patch" ? patchMarks : [])];
  const copied = await task.sql.run(
    `COPY (SELECT ${selected} FROM ${rows}) TO ${quote(path)} (${parquetOptions(columns, inSmallGroups).join(", ")})`,
  );
  const [summary] = await copied.getRowObjects();
  if (!summary?.count) return undefined;
  return { path, rows: Number(summary.count), times: timeSpanIn(summary.column_statistics) };
}

function parquetOptions(columns: Schema, inSmallGroups: boolean): string[] {
  // With RETURN_STATS, the statement gives each column's least and greatest value, which saves reading the file again.
  const usual = ["FORMAT parquet", "COMPRESSION snappy", "WRITE_BLOOM_FILTER false", "RETURN_STATS"];
  if (!inSmallGroups && !Object.values(columns).some((type) => type.kind === "list")) return usual;
  // A row group is buffered whole, and a row with lists, such as a `process` step's writes, can be of any size.
  return [...usual, `ROW_GROUP_SIZE ${limits.wideGroupRows}`, "PRESERVE_ORDER false", "DICTIONARY_SIZE_LIMIT 0"];
}

function timeSpanIn(statistics: DuckDBValue | undefined): Range {
  const bounds = writtenBounds(statistics, "_time");
  assert(bounds, "every result has a time");
  const inMs = (micros: string): number => Number(BigInt(micros) / 1000n);
  return { from: inMs(bounds.least), to: inMs(bounds.greatest) + 1 };
}

/** Stores a file, and gives the layer by which a commit can list it. Only its rows at `times` will count. */
export async function storeLayer(
  task: WriteTask,
  table: ResultTable,
  written: ResultFile,
  kind: Layer["kind"],
  times: Ranges,
): Promise<Layer> {
  return {
    id: task.newId(),
    table: table.name,
    kind,
    ranges: intersect(times, [written.times]),
    cut: false,
    rows: written.rows,
    schema: schemaId(table.columns),
    file: written.file ?? (await task.storeFile(written.path, `jobs/${table.job}/${table.name}`)),
  };
}

/** Stores a patch, and gives the entry by which a commit can queue it for the job's sinks. */
export async function storeOutboxEntry(
  task: WriteTask,
  table: ResultTable,
  patch: ResultFile,
  rerun: boolean,
): Promise<Omit<OutboxEntry, "revision">> {
  const file = await task.storeFile(patch.path, `jobs/${table.job}/outbox`);
  return { id: task.newId(), rerun, rows: patch.rows, schema: schemaId(table.columns), file };
}
