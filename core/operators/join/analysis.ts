import type { Schema } from "../../base/schema/data-type.ts";
import { mapValues } from "../../base/schema/data-type.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import { union, widen } from "../../base/time/ranges.ts";
import { columnNode } from "../../plan/expressions/row-ref.ts";
import type { ColumnUse } from "../common/analysis/column-uses.ts";
import { usedOnly, wholeColumns } from "../common/analysis/column-uses.ts";
import { hasNoExpressions } from "../common/analysis/traits.ts";
import type { Analysis, Pruner } from "../operator.ts";
import type { SelectStep } from "../select/step.ts";
import type { Step } from "../step.ts";
import type { JoinStep } from "./step.ts";

export const joinAnalysis: Analysis<JoinStep> = {
  ...hasNoExpressions,
  inputs: (step) => [step.left, step.right],
  withInputs: (step, replace) => ({ ...step, left: replace(step.left), right: replace(step.right) }),
  isStateful: true,
  runsUserCode: false,
  checksItsInput: true,
  materialisesInput: () => true,
  timeOrigin: (step) => ({ inputs: [step.left] }),
  affectedTimes: (step, changed) => union(changed.inInput(step.left), leftTimesOf(step, changed.inInput(step.right))),
  inputTimes: (step, output) => [output, rightTimesOf(step, output)],
  distortedTimes: (step, missing) =>
    union(missing.distortedIn(step.left), leftTimesOf(step, missing.affectedIn(step.right))),

  prune(step, uses, pruner) {
    const leftUses = uses.filter(([column]) => column !== step.name);
    const partnerFields = uses
      .filter(([column]) => column === step.name)
      .flatMap(([, field]) => (field === undefined ? Object.keys(step.right.columns) : [field]));
    const left = project(step.left, [...leftUses, ...wholeColumns(step.leftKeys)], pruner);
    const right = project(step.right, wholeColumns([...partnerFields, ...step.rightKeys]), pruner);
    const partner = { kind: "struct", fields: right.columns, nullable: step.type === "left" } as const;
    return { ...step, left, right, columns: { ...left.columns, [step.name]: partner } };
  },

  shard: (step, sharder) => sharder.byAnyColumn(step, step.leftKeys),

  shardByColumn(step, column, sharder) {
    const rightKey = step.rightKeys[step.leftKeys.indexOf(column)];
    if (rightKey === undefined) return undefined;
    const left = sharder.byColumn(step.left, column);
    const right = sharder.byColumn(step.right, rightKey);
    return left && right && { ...step, left, right };
  },
};

/** The times at which left rows at some times can have partners. */
export function rightTimesOf(step: JoinStep, leftTimes: Ranges): Ranges {
  return widen(leftTimes, step.beforeMs, step.afterMs);
}

/** The times of the left rows that right rows at some times can be partners of. */
export function leftTimesOf(step: JoinStep, rightTimes: Ranges): Ranges {
  return widen(rightTimes, step.afterMs, step.beforeMs);
}

/** One side of a join, with exactly the columns that are used. */
export function project(side: Step, uses: readonly ColumnUse[], pruner: Pruner): SelectStep {
  const input = pruner.forUses(side, uses);
  const columns: Schema = usedOnly(input.columns, uses);
  return { kind: "select", input, columns, values: mapValues(columns, (_, name) => columnNode(columns, name)) };
}
