import { z } from "zod";
import { invalid } from "../../base/errors.ts";
import { checkColumnNames } from "../../base/schema/column.ts";
import {
  type DataType,
  describeType,
  isScalar,
  mapValues,
  type Schema,
  sameType,
} from "../../base/schema/data-type.ts";
import { type Duration, foreverMs, parseDuration } from "../../base/time/duration.ts";
import { conditionNode, type ExprNode } from "../../plan/expressions/expr-node.ts";
import { refuseMisusedOperators } from "../../plan/expressions/misused-operators.ts";
import { columnOf, type RowRef, withRow } from "../../plan/expressions/row-ref.ts";
import { unusedName } from "../common/analysis/hoist.ts";
import type { StepBase } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";
import { type Bound, type JoinType, joinTypes, type PairingOptions } from "./options.ts";

/** What a join with a flow and a join with a table have in common. */
export interface Pairing extends StepBase {
  readonly name: string;
  readonly left: Step;
  readonly leftKeys: readonly string[];
  readonly type: JoinType;
  /** Left out unless the user gave one, so that other joins keep their versions. */
  readonly where?: PairCondition;
}

/** A condition over the left row's columns, and one more that holds the right row. */
export interface PairCondition {
  /** The name of that column. It is the join's own, unless the left row has a column of that name. */
  readonly partner: string;
  readonly condition: ExprNode;
}

export const pairingShape = z.strictObject({
  on: z.record(z.string(), z.string()),
  type: z.enum(joinTypes).optional(),
  where: z
    .custom((where) => typeof where === "function", { error: "give a function, (left, right) => condition" })
    .optional(),
});

/** Whether the join nests the partner in its rows. Otherwise it only filters the left rows. */
export function keepsPartner(type: JoinType): boolean {
  return type !== "semi" && type !== "anti";
}

/** Whether a left row with no partner gives a row. */
export function keepsUnmatched(type: JoinType): boolean {
  return type === "left" || type === "full" || type === "anti";
}

export function joinedColumns({ name, type }: Pick<Pairing, "name" | "type">, left: Schema, right: Schema): Schema {
  if (!keepsPartner(type)) return left;
  const own = type === "full" ? mapValues(left, (column) => ({ ...column, nullable: true })) : left;
  return { ...own, [name]: { kind: "struct", fields: right, nullable: type !== "inner" } };
}

/** The columns that a join's condition reads. */
export function pairColumns(partner: string, left: Schema, right: Schema): Schema {
  return joinedColumns({ name: partner, type: "inner" }, left, right);
}

/** The `where` field of a step, or no field if the options have none. */
export function whereField<L, R>(
  name: string,
  left: Schema,
  right: Schema,
  where: PairingOptions<L, R, JoinType>["where"],
): Pick<Pairing, "where"> {
  if (!where) return {};
  refuseMisusedOperators(where);
  const partner = unusedName(left, name);
  const leftRow = withRow(left, (row: RowRef<L>) => row);
  const rightRow = withRow(pairColumns(partner, {}, right), (row: RowRef<Record<string, object>>) => row[partner]);
  return { where: { partner, condition: conditionNode(where(leftRow, rightRow as RowRef<R>), "where") } };
}

/** One end of `within`, in milliseconds. `what` names it, for the error. */
export function parseBound(bound: Bound, what: string): number {
  if (bound === "forever") return foreverMs;
  const isNegative = /^-\d/.test(bound);
  const ms = parseDuration((isNegative ? bound.slice(1) : bound) as Duration, what);
  return isNegative ? 0 - ms : ms;
}

const isInteger = (type: DataType): boolean => type.kind === "int" || type.kind === "bigint";

/** Checks a join's name and its `on`, and gives each left column with its right one. */
export function keyPairs(
  { name, type }: Pick<Pairing, "name" | "type">,
  left: Step,
  right: Step,
  on: object,
): [left: string, right: string][] {
  checkColumnNames(keepsPartner(type) ? [...Object.keys(left.columns), name] : [name]);
  const pairs = Object.entries(on) as [string, string][];
  if (pairs.length === 0)
    throw invalid('"on" names no columns.', 'Give at least one pair, such as { orderId: "orderId" }.');
  for (const [leftKey, rightKey] of pairs) {
    const [a, b] = [columnOf(left.columns, leftKey), columnOf(right.columns, rightKey, name)];
    if (isScalar(a) && (sameType(a, b) || (isInteger(a) && isInteger(b)))) continue;
    throw invalid(
      `Column "${leftKey}" is ${describeType(a)}, and "${rightKey}" on the right is ${describeType(b)}.`,
      a.kind === "decimal" || b.kind === "decimal"
        ? "Give both one type first, with extend and .toDecimal(precision, scale)."
        : "Join on plain columns of the same type; convert one first with extend.",
    );
  }
  return pairs;
}

/** A table's rows wait for no partner, so there is no time at which one of them could be called unmatched. */
export function refuseFullJoinWithTable(): never {
  throw invalid(
    'A table is looked up, so a join with one can\'t be "full".',
    'Use "left". To join its current rows as records, put a select on the table, and give "within".',
  );
}
