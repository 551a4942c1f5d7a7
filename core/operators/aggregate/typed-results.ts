import { type DataType, describeType } from "../../base/schema/data-type.ts";
import { plain } from "../../plan/expressions/expr-node.ts";
import type { Carried } from "../../sql/changes.ts";
import type { ComputedColumn } from "../../sql/checked-columns.ts";
import { widerThan } from "../../sql/expression-columns.ts";
import type { Relation } from "../../sql/text.ts";
import { ident, quote, sqlType } from "../../sql/text.ts";
import { isFallible } from "../common/analysis/fallible-steps.ts";
import { checkedRows } from "../common/evaluation/checked-rows.ts";
import type { Checking } from "../common/evaluation/evaluation.ts";
import { canOverflow } from "./functions.ts";
import type { Aggregating } from "./step.ts";

/** An aggregate's columns, from rows whose sums are still of a wider type than their own. */
function aggregateColumns(step: Aggregating): ComputedColumn[] {
  return Object.entries(step.columns).map(([name, type]) => {
    const aggregate = Object.hasOwn(step.aggregates, name) ? step.aggregates[name] : undefined;
    if (!aggregate || !canOverflow(aggregate)) return { name, sql: ident(name) };
    return aggregate.fn === "collect" ? listColumn(name, type, aggregate.limit) : sumColumn(name, type);
  });
}

function sumColumn(name: string, type: DataType): ComputedColumn {
  const value = ident(name);
  const remedy = `, which overflows ${describeType(type)}. ${widerThan(type)}, or filter the largest values out.`;
  const reason = `concat(${quote(`The sum "${name}" is `)}, ${value}::VARCHAR, ${quote(remedy)})`;
  return { name, sql: `CAST(${value} AS ${sqlType(type)})`, check: { type, reason, hasTemplate: false } };
}

/** A list that is past its limit comes as null. A cast is what fails for it, since DuckDB's `try` refuses `error`. */
function listColumn(name: string, type: DataType, limit: number | undefined): ComputedColumn {
  const reason = quote(
    `The list "${name}" has over ${limit?.toLocaleString("en-US")} values. ` +
      "Use a shorter window or more keys, or filter some values out.",
  );
  const sql = `coalesce(${ident(name)}, CAST('too many values' AS ${sqlType(type)}))`;
  // The items were within their type's range as they came, so the check is given a type that has none.
  return { name, sql, check: { type: plain("string"), reason, hasTemplate: false } };
}

/** An aggregate's rows with their own types. One whose result doesn't fit is a reject, with its window and group. */
export async function typedResults(
  checking: Checking,
  step: Aggregating,
  rows: Relation,
  carried: Carried,
): Promise<Relation> {
  if (!isFallible(step)) return rows;
  const group = Object.entries(step.columns).filter(([name]) => !Object.hasOwn(step.aggregates, name));
  const record = Object.fromEntries(group);
  return checkedRows(checking, { step, columns: aggregateColumns(step), record, carried }, rows);
}
