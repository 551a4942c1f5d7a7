import { z } from "zod";
import { checkOptions } from "../../base/check-options.ts";
import { invalid } from "../../base/errors.ts";
import { checkColumnNames } from "../../base/schema/column.ts";
import { type DataType, describeType, isScalar, sameType } from "../../base/schema/data-type.ts";
import { type Duration, foreverMs, parseDuration } from "../../base/time/duration.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import type { StepBase } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/** Pairs each left row with the right rows that have its keys, from `beforeMs` before it to `afterMs` after it. */
export interface JoinStep extends StepBase {
  readonly kind: "join";
  readonly name: string;
  readonly left: Step;
  readonly right: Step;
  readonly leftKeys: readonly string[];
  readonly rightKeys: readonly string[];
  readonly beforeMs: number;
  readonly afterMs: number;
  readonly type: "inner" | "left";
  readonly pick: "all" | "first" | "latest";
}

/** The options of any join. */
export interface PairingOptions<Left, Right, Type extends "inner" | "left"> {
  /** Each left column, and the right column that must equal it. */
  readonly on: { readonly [K in keyof Left]?: keyof Right & string };
  /** Inner by default. */
  readonly type?: Type;
}

/** The further options of a join with anything but a table. */
export interface ReachOptions {
  /** How far before and after the left record its partner may be, both ends included. One left out is zero. */
  readonly within: { readonly before?: Duration | "forever"; readonly after?: Duration };
  /** Which partners to keep. All by default. */
  readonly pick?: "all" | "first" | "latest";
}

const shape = z.strictObject({
  on: z.record(z.string(), z.string()),
  within: z.strictObject({ before: z.string().optional(), after: z.string().optional() }),
  type: z.enum(["inner", "left"]).optional(),
  pick: z.enum(["all", "first", "latest"]).optional(),
});

const isInteger = (type: DataType): boolean => type.kind === "int" || type.kind === "bigint";

export function joinStep<L, R>(
  name: string,
  left: Step,
  right: Step,
  options: PairingOptions<L, R, "inner" | "left"> & ReachOptions,
): JoinStep {
  checkOptions(shape, options);
  const pairs = keyPairs(name, left, right, options.on);
  const {
    within: { before = "0s", after = "0s" },
    type = "inner",
    pick = "all",
  } = options;
  return {
    kind: "join",
    name,
    left,
    right,
    leftKeys: pairs.map(([key]) => key),
    rightKeys: pairs.map(([, key]) => key),
    beforeMs: before === "forever" ? foreverMs : parseDuration(before, '"within.before"'),
    afterMs: parseDuration(after, '"within.after"'),
    type,
    pick,
    columns: { ...left.columns, [name]: { kind: "struct", fields: right.columns, nullable: type === "left" } },
  };
}

/** Checks a join's name and its `on`, and gives each left column with its right one. */
export function keyPairs(name: string, left: Step, right: Step, on: object): [left: string, right: string][] {
  checkColumnNames([...Object.keys(left.columns), name]);
  const pairs = Object.entries(on) as [string, string][];
  if (pairs.length === 0)
    throw invalid('"on" names no columns.', 'Give at least one pair, such as { orderId: "orderId" }.');
  for (const [leftKey, rightKey] of pairs) {
    const [a, b] = [columnOf(left.columns, leftKey), columnOf(right.columns, rightKey, name)];
    if (isScalar(a) && (sameType(a, b) || (isInteger(a) && isInteger(b)))) continue;
    throw invalid(
      `Column "${leftKey}" is ${describeType(a)}, and "${rightKey}" on the right is ${describeType(b)}.`,
      "Join on plain columns of the same type; convert one first with extend.",
    );
  }
  return pairs;
}
