import { resolve } from "node:path";
import type { DuckDBValue } from "@duckdb/node-api";
import { type Row, rowReader } from "../../base/schema/values.ts";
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
  const { before, after, differs, texts } = pairColumns(sides);
  const sorted = await sql.table(`(FROM ${pairs.name} ${inOrder(sides)} LIMIT ${limit ?? "NULL"})`);
  const read = changeReader(sides);
  for await (const page of sql.pages(sorted, ["_change", "_label", ...before, ...after, ...differs, ...texts]))
    yield page.map(read) as Change[];
}

function changeReader({ before, after, differs, label }: Sides): (values: DuckDBValue[]) => RowChange {
  const readBefore = rowReader(before.columns);
  const readAfter = rowReader(after.columns);
  const compared = Object.keys(differs);
  const withTexts = [...(before.texts?.keys() ?? [])];
  const afterAt = Object.keys(before.columns).length;
  const differsAt = afterAt + Object.keys(after.columns).length;
  const textsAt = differsAt + compared.length;
  const beforeIn = (values: DuckDBValue[]): Row => {
    const row = readBefore(values);
    for (const [at, name] of withTexts.entries()) row[name] = values[textsAt + at] ?? row[name];
    return row;
  };
  return ([change, labelText, ...values]) => ({
    change: change as RowChange["change"],
    before: change === "added" ? null : beforeIn(values),
    after: change === "removed" ? null : readAfter(values.slice(afterAt)),
    columns: compared.filter((_, at) => values[differsAt + at]),
    ...(label && { [label.name]: labelText }),
  });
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
  for (const [at, name] of [...(sides.before.texts?.keys() ?? [])].entries())
    flat.set(`before.${name}`, `coalesce(${columns.texts[at]}, ${flat.get(`before.${name}`)}::VARCHAR)`);
  return flat;
}
