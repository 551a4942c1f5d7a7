import { resolve } from "node:path";
import { rowReader } from "../../base/schema/values.ts";
import type { Session, Table } from "../../sql/session.ts";
import { ident, quote } from "../../sql/text.ts";
import { pairColumns, type Sides } from "./pair-rows.ts";
import type { AllChanges, RowChange } from "./reports.ts";

function inOrder(sides: Sides): string {
  return `ORDER BY ${["_time", ...pairColumns(sides).key]}`;
}

/** The differences that `pairRows` found, in time order: all of them, or the first few. */
export async function* listChanges<Change extends RowChange>(
  sql: Session,
  pairs: Table,
  sides: Sides,
  limit?: number,
): AsyncIterable<Change[]> {
  const { before, after, differs } = pairColumns(sides);
  const compared = Object.keys(sides.differs);
  const readBefore = rowReader(sides.before.columns);
  const readAfter = rowReader(sides.after.columns);
  const sorted = await sql.table(`(FROM ${pairs.name} ${inOrder(sides)} LIMIT ${limit ?? "NULL"})`);
  for await (const page of sql.pages(sorted, ["_change", "_label", ...before, ...after, ...differs])) {
    yield page.map(([change, label, ...values]) => {
      const flags = values.slice(before.length + after.length);
      const row = {
        change,
        before: change === "added" ? null : readBefore(values),
        after: change === "removed" ? null : readAfter(values.slice(before.length)),
        columns: compared.filter((_, at) => flags[at]),
      };
      return (sides.label ? { ...row, [sides.label.name]: label } : row) as unknown as Change;
    });
  }
}

export function allChanges<Change extends RowChange>(sql: Session, pairs: Table, sides: Sides): AllChanges<Change> {
  const flat = flatColumns(sides);
  const selected = [...flat].map(([name, value]) => `${value} AS ${ident(name)}`);
  return {
    columns: [...flat.keys()],
    batches: () => listChanges(sql, pairs, sides),
    async toParquet(file) {
      await sql.run(`COPY (SELECT ${selected} FROM ${pairs.name} ${inOrder(sides)})
        TO ${quote(resolve(file))} (FORMAT parquet, COMPRESSION snappy)`);
    },
  };
}

/** SQL for each column of a flat file. A column's two values are side by side. */
function flatColumns(sides: Sides): Map<string, string> {
  const columns = pairColumns(sides);
  const differing = Object.keys(sides.differs).map(
    (name, at) => `CASE WHEN ${columns.differs[at]} THEN ${quote(name)} END`,
  );
  const flat = new Map([["change", "_change"]]);
  if (sides.label) flat.set(sides.label.name, "_label");
  flat.set("columns", `list_filter([${differing}]::VARCHAR[], lambda _name: _name IS NOT NULL)`);
  for (const name of Object.keys({ ...sides.after.columns, ...sides.before.columns })) {
    for (const side of ["before", "after"] as const) {
      const value = columns[side][Object.keys(sides[side].columns).indexOf(name)];
      if (value) flat.set(`${side}.${name}`, value);
    }
  }
  return flat;
}
