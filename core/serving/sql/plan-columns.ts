import type { Schema } from "../../base/schema/data-type.ts";
import { ident, type Relation, sqlType } from "../../sql/text.ts";
import type { TreeNode } from "./json-tree.ts";

// Which columns a query reads is found as its rows are, from a plan of DuckDB's. Each column stands for a mark of its own,
// and the marks that are left once unused columns are removed are those that it reads. A user's text that looks like a
// mark only adds a column.

export const columnOptimizers = ["unused_columns"];

export function markedStandIn(table: number, columns: Schema): Relation {
  const marks = Object.entries(columns).map(
    ([name, type], column) => `CAST('_column ${table} ${column}.' AS ${sqlType(type)}) AS ${ident(name)}`,
  );
  return `(SELECT ${marks})`;
}

/** The names of the columns that a plan reads, for each table. */
export function columnsIn(plan: TreeNode, tables: readonly Schema[]): string[][] {
  const text = JSON.stringify(plan, (_, value) => (typeof value === "bigint" ? null : value));
  const marks = new Set(text.match(/_column \d+ \d+\./g));
  return tables.map((columns, table) =>
    Object.keys(columns).filter((_, column) => marks.has(`_column ${table} ${column}.`)),
  );
}
