import { describeType } from "../../base/schema/data-type.ts";
import type { Carried } from "../../sql/changes.ts";
import type { ComputedColumn } from "../../sql/checked-columns.ts";
import { widerThan } from "../../sql/expression-columns.ts";
import type { Relation } from "../../sql/text.ts";
import { ident, quote, sqlType } from "../../sql/text.ts";
import { isFallible } from "../common/analysis/fallible-steps.ts";
import { checkedRows } from "../common/evaluation/checked-rows.ts";
import type { Checking } from "../common/evaluation/evaluation.ts";
import { canOverflow } from "./functions.ts";
import type { AggregateStep } from "./step.ts";

/** An aggregate's columns, from rows whose sums are still of a wider type than their own. */
function aggregateColumns(step: AggregateStep): ComputedColumn[] {
  return Object.entries(step.columns).map(([name, type]) => {
    const aggregate = Object.hasOwn(step.aggregates, name) ? step.aggregates[name] : undefined;
    const value = ident(name);
    if (!aggregate || !canOverflow(aggregate)) return { name, sql: value };
    const remedy = `, which overflows ${describeType(type)}. ${widerThan(type)}, or filter the largest values out.`;
    const reason = `concat(${quote(`The sum "${name}" is `)}, ${value}::VARCHAR, ${quote(remedy)})`;
    return { name, sql: `CAST(${value} AS ${sqlType(type)})`, check: { type, reason, hasTemplate: false } };
  });
}

/** An aggregate's rows with their own types. One whose result doesn't fit is a reject, with its window and group. */
export async function typedResults(
  checking: Checking,
  step: AggregateStep,
  rows: Relation,
  carried: Carried,
): Promise<Relation> {
  if (!isFallible(step)) return rows;
  const group = Object.entries(step.columns).filter(([name]) => !Object.hasOwn(step.aggregates, name));
  const record = Object.fromEntries(group);
  return checkedRows(checking, { step, columns: aggregateColumns(step), record, carried }, rows);
}
