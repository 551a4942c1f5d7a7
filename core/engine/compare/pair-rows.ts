import type { Schema } from "../../base/schema/data-type.ts";
import type { Session, Table } from "../../sql/session.ts";
import { ident, names, type Relation } from "../../sql/text.ts";

export interface Side {
  /** It has `columns`, the key's columns, and `_time`, which may be null. No two of its rows have the same key. */
  readonly rows: Relation;
  /** What the report shows of each row. */
  readonly columns: Schema;
}

/** Two sets of rows, and how to compare them. Its SQL calls the two rows of a pair `_before` and `_after`. */
export interface Sides {
  readonly before: Side & {
    /** For some columns, a column of text that is shown in its place wherever it is not null. */
    readonly texts?: ReadonlyMap<string, string> | undefined;
  };
  readonly after: Side;
  /** The columns that pair a row with its counterpart. A null pairs with a null. */
  readonly key: readonly string[];
  /** For each compared column, the condition that a pair differs in it. It is never null. */
  readonly differs: Readonly<Record<string, string>>;
  /** A field to add to each difference, and SQL for its text. */
  readonly label?: { readonly name: string; readonly sql: string } | undefined;
  /** The zone whose days the differences are counted by. By default, UTC. */
  readonly zone?: string | undefined;
  /** Conditions that divide the keys into parts, which are joined one after another. See `joinParts`. */
  readonly parts?: readonly string[] | undefined;
}

/** SQL for the time of a pair, of which one row may be missing. */
export const pairTime = "coalesce(_after._time, _before._time)";

/** The conditions for columns that must be exactly equal. Nulls equal each other, and so do NaNs. */
export function differsExactly(columns: readonly string[]): Sides["differs"] {
  return Object.fromEntries(
    columns.map((name) => [name, `_before.${ident(name)} IS DISTINCT FROM _after.${ident(name)}`]),
  );
}

/** The columns of a table of differences. They go by position, since the two sides have the same names. */
export function pairColumns({
  before,
  after,
  key,
  differs,
}: Sides): Record<"before" | "after" | "texts" | "key" | "differs", string[]> {
  const numbered = (prefix: string, items: readonly string[]): string[] => items.map((_, at) => `${prefix}${at}`);
  return {
    before: numbered("b", Object.keys(before.columns)),
    after: numbered("a", Object.keys(after.columns)),
    texts: numbered("t", [...(before.texts?.keys() ?? [])]),
    key: numbered("k", key),
    differs: numbered("d", Object.keys(differs)),
  };
}

/** Joins the sides once, and keeps only the pairs that differ, with `_change`, `_label`, `_time` and `pairColumns`. */
export async function pairRows(sql: Session, sides: Sides): Promise<Table> {
  const { before, after, label, parts: [firstPart = "true", ...otherParts] = [] } = sides;
  const key = sides.key.map(ident);
  const columns = pairColumns(sides);
  const named = (values: readonly string[], aliases: readonly string[]): string[] =>
    values.map((value, at) => `${value} AS ${aliases[at]}`);
  const conditions = Object.values(sides.differs).map((condition) => `(${condition})`);
  const isPaired = "(_before._present AND _after._present) IS NOT NULL";
  const selected = [
    `CASE WHEN ${isPaired} THEN 'changed' WHEN _after._present THEN 'added' ELSE 'removed' END AS _change`,
    `(${label?.sql ?? "NULL"})::VARCHAR AS _label`,
    `${pairTime} AS _time`,
    ...named(
      key.map((name) => `coalesce(_after.${name}, _before.${name})`),
      columns.key,
    ),
    ...named(
      conditions.map((condition) => `${isPaired} AND ${condition}`),
      columns.differs,
    ),
    ...named(names(before.columns, "_before."), columns.before),
    ...named(
      [...(before.texts?.values() ?? [])].map((text) => `_before.${text}`),
      columns.texts,
    ),
    ...named(names(after.columns, "_after."), columns.after),
  ];
  const sameKey = key.map((name) => `_before.${name} IS NOT DISTINCT FROM _after.${name}`).join(" AND ") || "true";
  const differing = (inPart: string): Relation => {
    const marked = ({ rows }: Side): Relation => `(SELECT *, true AS _present FROM ${rows} WHERE ${inPart})`;
    return `(SELECT ${selected} FROM ${marked(before)} _before FULL JOIN ${marked(after)} _after ON ${sameKey}
      WHERE ${[`NOT ${isPaired}`, ...conditions].join(" OR ")})`;
  };
  const table = await sql.table(differing(firstPart));
  let { rows } = table;
  for (const part of otherParts)
    rows += Number((await sql.numbers(`INSERT INTO ${table.name} FROM ${differing(part)}`))[0]?.[0]);
  return { name: table.name, rows };
}
