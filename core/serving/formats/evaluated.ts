import type { DataType, Schema } from "../../base/schema/data-type.ts";
import { type Row, rowReader, safeInt } from "../../base/schema/values.ts";
import type { Table } from "../../sql/session.ts";
import { ident, names, quote } from "../../sql/text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";

/** A query's rows in a table of DuckDB's, which spills to disk what doesn't fit in `memory`. */
export interface Evaluated {
  readonly task: SqlTask;
  readonly table: Table;
  readonly columns: Schema;
}

export async function* rowBatches({ task, table, columns }: Evaluated): AsyncIterable<Row[]> {
  const read = rowReader(columns);
  for await (const chunk of task.sql.chunks(table, names(columns))) yield chunk.getRows().map(read);
}

/** Throws as `rowBatches` would if an int is past 2^53. It is for the formats that JavaScript sees no values of. */
export async function checkInts({ task, table, columns }: Evaluated): Promise<void> {
  const checks = Object.entries(columns).flatMap(([name, type]) => unsafeInts(ident(name), type, name, 0));
  if (checks.length === 0) return;
  const [found = []] = await task.sql.rows(`SELECT ${checks.map(({ sql }) => `max(${sql})`)} FROM ${table.name}`);
  for (const [at, { name }] of checks.entries()) safeInt((found[at] ?? 0) as number | bigint, name);
}

/** For each int within a value, SQL that is null unless it is past 2^53. */
function unsafeInts(value: string, type: DataType, name: string, depth: number): { name: string; sql: string }[] {
  const most = Number.MAX_SAFE_INTEGER;
  if (type.kind === "int")
    return [{ name, sql: `CASE WHEN ${value} NOT BETWEEN -${most} AND ${most} THEN ${value} END` }];
  if (type.kind === "struct") {
    return Object.entries(type.fields).flatMap(([field, inner]) =>
      unsafeInts(`struct_extract(${value}, ${quote(field)})`, inner, `${name}.${field}`, depth),
    );
  }
  if (type.kind !== "list") return [];
  return unsafeInts(`_v${depth}`, type.item, name, depth + 1).map((item) => ({
    ...item,
    sql: `list_max(list_transform(${value}, lambda _v${depth}: ${item.sql}))`,
  }));
}
