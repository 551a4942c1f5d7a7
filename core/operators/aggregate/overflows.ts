import { decimalText, type SignedRow, type Value } from "../../base/live/values.ts";
import { type DataType, mapValues } from "../../base/schema/data-type.ts";
import { changeMarks } from "../../sql/changes.ts";
import type { Push } from "../common/live/live-operator.ts";
import { type SqlDetour, throughSql } from "../common/live/through-sql.ts";
import type { Overflow } from "./definitions/definition.ts";
import { type AggregateNode, canOverflow } from "./functions.ts";
import type { Aggregating } from "./step.ts";
import { typedResults } from "./typed-results.ts";

/** An accumulator's result as a row's value. No sum or list is text, so that marks one that has overflowed. */
export function markOverflow(result: Value | Overflow): Value {
  return typeof result === "object" && result !== null && "overflow" in result ? result.overflow : result;
}

/** The type as which `typedResults` takes an aggregate's result from JavaScript. A sum goes as text, of any length. */
export function wideTypeOf(aggregate: AggregateNode): DataType {
  const { type } = aggregate;
  return canOverflow(aggregate) && type.kind !== "list" ? { kind: "string", nullable: type.nullable } : type;
}

/** A value from `markOverflow`, as one of that type. With no aggregate, it is any other column's. */
export function wideValueOf(aggregate: AggregateNode | undefined, value: Value): Value {
  if (value === null || !aggregate || !canOverflow(aggregate)) return value;
  const { type } = aggregate;
  if (type.kind === "list") return typeof value === "string" ? null : value;
  return type.kind === "decimal" && typeof value === "bigint" ? decimalText(value, type.scale) : String(value);
}

/** Turns each row with a sum that doesn't fit its type, or a list that is past its limit, into a reject. */
export async function withoutOverflows(
  step: Aggregating,
  rows: readonly SignedRow[],
  push: Push,
): Promise<readonly SignedRow[]> {
  const byName = new Map(Object.entries(step.aggregates));
  const aggregates = Object.keys(step.columns).map((name) => byName.get(name));
  const positions = aggregates.flatMap((aggregate, at) => (aggregate && canOverflow(aggregate) ? at : []));
  const hasOverflow = ({ values }: SignedRow): boolean => positions.some((at) => typeof values[at] === "string");
  if (!rows.some(hasOverflow)) return rows;

  const input = { ...step.columns, ...mapValues(step.aggregates, wideTypeOf) };
  const transform: SqlDetour["transform"] = (checking, wide) => typedResults(checking, step, wide, changeMarks);
  const overflowed = rows
    .filter(hasOverflow)
    .map((row) => ({ ...row, values: row.values.map((value, at) => wideValueOf(aggregates[at], value)) }));
  await throughSql({ step, input, output: step.columns, transform }, overflowed, push);
  return rows.filter((row) => !hasOverflow(row));
}
