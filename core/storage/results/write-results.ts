import type { DuckDBMapValue } from "@duckdb/node-api";
import { limits } from "../../base/limits.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { intersect, type Range, type Ranges } from "../../base/time/ranges.ts";
import type { Layer, OutboxEntry } from "../../catalog/entries.ts";
import { schemaId } from "../../catalog/objects.ts";
import type { Changes } from "../../operators/common/evaluation/evaluation.ts";
import { names, quote, type Relation } from "../../sql/text.ts";
import type { Task } from "../task.ts";
import { patchMarks, type ResultTable } from "./read-results.ts";

/** Rows in a local Parquet file. */
export interface Written {
  readonly path: string;
  readonly rows: number;
  readonly times: Range;
  /** If it has been uploaded already. */
  readonly file?: Layer["file"];
}

/** Undefined if there are no rows. */
export async function writeRows(
  task: Task,
  columns: Schema,
  rows: Relation,
  kind: Layer["kind"],
): Promise<Written | undefined> {
  const path = task.newPath();
  const selected = [...names(columns), "_time", "_id", ...(kind === "patch" ? patchMarks : [])];
  // A row group is buffered whole, and one with lists, such as a `process` step's writes, can be of any size.
  const groups = Object.values(columns).some((type) => type.kind === "list")
    ? `, ROW_GROUP_SIZE ${limits.wideGroupRows}, PRESERVE_ORDER false, DICTIONARY_SIZE_LIMIT 0`
    : "";
  const [[, count, , , statistics] = []] = await task.sql.rows(
    `COPY (SELECT ${selected} FROM ${rows}) TO ${quote(path)} (FORMAT parquet, COMPRESSION snappy, WRITE_BLOOM_FILTER false, RETURN_STATS${groups})`,
  );
  if (!count) return undefined;
  const entry = (map: unknown, key: string): unknown =>
    (map as DuckDBMapValue).entries.find((pair) => pair.key === key)?.value;
  const bound = (name: string): number => Number(BigInt(String(entry(entry(statistics, '"_time"'), name))) / 1000n);
  return { path, rows: Number(count), times: { from: bound("min"), to: bound("max") + 1 } };
}

export async function keepLayer(
  task: Task,
  table: ResultTable,
  written: Written,
  kind: Layer["kind"],
  times: Ranges,
): Promise<Layer> {
  return {
    id: task.runtime.host.newId(),
    table: table.name,
    kind,
    ranges: intersect(times, [written.times]),
    cut: false,
    rows: written.rows,
    schema: schemaId(table.columns),
    file: written.file ?? (await task.storeFile(written.path, `jobs/${table.job}/${table.name}`)),
  };
}

export async function keepOutboxEntry(
  task: Task,
  table: ResultTable,
  written: Written,
  revision: number,
  rerun: boolean,
): Promise<OutboxEntry> {
  const file = await task.storeFile(written.path, `jobs/${table.job}/outbox`);
  return { id: task.runtime.host.newId(), revision, rerun, rows: written.rows, schema: schemaId(table.columns), file };
}

/** Changes as upserts and deletes by `_id`. A row that comes back as it was is no change. */
export function patchOf(columns: Schema, changes: Changes, revision: number): Relation {
  const same = [...names(columns), "_time"].map((name) => `a.${name} IS NOT DISTINCT FROM b.${name}`).join(" AND ");
  // A withdrawal gives way to the row that replaces it, and that row only to its twin.
  const net = changes.mayRetract
    ? `(WITH _changes AS MATERIALIZED (FROM ${changes.rows})
        FROM _changes a ANTI JOIN _changes b ON a._id = b._id AND a._sign = -b._sign AND (a._sign < 0 OR (${same})))`
    : changes.rows;
  return `(SELECT *, _sign < 0 AS _deleted, ${revision}::BIGINT AS _order FROM ${net})`;
}
