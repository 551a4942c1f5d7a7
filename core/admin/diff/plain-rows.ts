import { isNumeric } from "../../base/schema/data-type.ts";
import { ident, type Relation } from "../../sql/text.ts";
import { type Cell, noText, numberIn, textColumn, withOtherColumns } from "./other-rows.ts";
import type { DiffPlan } from "./plan-diff.ts";

// The quick readers know no line numbers, so whatever has to be reported by its line is left to `readAnyFile`.

export function hasWholeKey(plan: DiffPlan, found: readonly string[]): boolean {
  return found.length > 0 && plan.key.every((name) => found.includes(name));
}

export function plainRows(plan: DiffPlan, scan: Relation, cells: ReadonlyMap<string, Cell>): Relation {
  return withOtherColumns(plan, scan, cells, { source: noText, line: "NULL", malformed: noText });
}

/**
 * The same rows, less the columns that can only be null. A statement that reads their `_line` fails at a row that has an
 * unreadable value, lacks its key, is blank, or misses one of the further `conditions`.
 */
export function plainOrFail(
  plan: DiffPlan,
  rows: Relation,
  found: readonly string[],
  conditions: readonly string[] = [],
): Relation {
  const columns = Object.entries(plan.columns).filter(([name]) => found.includes(name));
  const isRead = columns.map(([name, type]) => {
    const text = textColumn(plan, name);
    if (!plan.key.includes(name))
      return `CASE WHEN ${text} IS NULL THEN true ELSE ${numberIn(text, type)} IS NOT NULL END`;
    return type.nullable ? `${text} IS NULL` : `${ident(name)} IS NOT NULL`;
  });
  const isGiven = columns.map(
    ([name, { kind }]) =>
      `WHEN ${kind === "string" ? `${ident(name)} >= '!' OR trim(${ident(name)}) >= '!'` : `${ident(name)} IS NOT NULL`} THEN true`,
  );
  const isPlain = [...isRead, `CASE ${isGiven.join(" ")} END`, ...conditions].map((each) => `(${each})`).join(" AND ");
  // Only a number that doesn't fit leaves any text, and columns of nulls take time to write.
  const texts = columns
    .filter(([name, type]) => isNumeric(type) && !plan.key.includes(name))
    .map(([name]) => textColumn(plan, name));
  return `(SELECT ${[...found.map(ident), ...texts]}, CASE WHEN ${isPlain} THEN NULL ELSE error('not plain') END::BIGINT AS _line
    FROM ${rows})`;
}
