import type { Schema } from "../../base/schema/data-type.ts";
import { mapValues } from "../../base/schema/data-type.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import { union, widen } from "../../base/time/ranges.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import { columnNode } from "../../plan/expressions/row-ref.ts";
import type { ColumnUse } from "../common/analysis/column-uses.ts";
import { usedOnly, usesOf, wholeColumns } from "../common/analysis/column-uses.ts";
import type { Analysis, Pruner, Sharder } from "../operator.ts";
import type { SelectStep } from "../select/step.ts";
import type { Step } from "../step.ts";
import { joinedColumns, keepsPartner, type Pairing } from "./pairing.ts";
import type { JoinStep } from "./step.ts";

/** The answers that a join with a flow and a join with a table share. */
export const pairsRows = {
  isStateful: true,
  runsUserCode: false,
  checksItsInput: true,
  materialisesInput: (): boolean => true,
  expressions: ({ where }: Pairing): readonly ExprNode[] => (where ? [where.condition] : []),
  canOverflow: (): boolean => false,
  // The condition needs both sides, so the join sets a bad pair aside itself.
  hoistFallible: <S extends Step>(step: S): S => step,
};

export const joinAnalysis: Analysis<JoinStep> = {
  ...pairsRows,
  inputs: (step) => [step.left, step.right],
  withInputs: (step, replace) => ({ ...step, left: replace(step.left), right: replace(step.right) }),
  timeOrigin: ({ type, left, right }) => ({ inputs: type === "full" ? [left, right] : [left] }),

  affectedTimes(step, changed) {
    const left = changed.inInput(step.left);
    return union(
      step.type === "full" ? rightTimesOf(step, left) : left,
      leftTimesOf(step, changed.inInput(step.right)),
    );
  },

  inputTimes: joinInputTimes,

  distortedTimes(step, missing) {
    const ofLeftRows = union(missing.distortedIn(step.left), leftTimesOf(step, missing.affectedIn(step.right)));
    return step.type === "full" ? union(ofLeftRows, rightTimesOf(step, missing.affectedIn(step.left))) : ofLeftRows;
  },

  prune(step, uses, pruner) {
    const { left, partnerUses } = pruneLeft(step, step.right.columns, uses, pruner);
    const right = project(step.right, [...partnerUses, ...wholeColumns(step.rightKeys)], pruner);
    return { ...step, left, right, columns: joinedColumns(step, left.columns, right.columns) };
  },

  shard: (step, sharder) => step.leftKeys.map((key) => dividedByKey(step, key, sharder)).find(Boolean),
  // In a full join, a right row with no partner has a null there, whichever shard has its key.
  shardByColumn: (step, column, sharder) => (step.type === "full" ? undefined : dividedByKey(step, column, sharder)),
};

function dividedByKey(step: JoinStep, leftKey: string, sharder: Sharder): JoinStep | undefined {
  const rightKey = step.rightKeys[step.leftKeys.indexOf(leftKey)];
  if (rightKey === undefined) return undefined;
  const left = sharder.byColumn(step.left, leftKey);
  const right = sharder.byColumn(step.right, rightKey);
  return left && right && { ...step, left, right };
}

/** A full join also needs the left rows that could be partners of the right rows at those times. */
export function joinInputTimes(step: JoinStep, output: Ranges): [left: Ranges, right: Ranges] {
  return [step.type === "full" ? leftTimesOf(step, output) : output, rightTimesOf(step, output)];
}

/**
 * How far a join reaches each way. It always takes in a row's own time, even if `within` doesn't, because a reject of a
 * step on either side is published with the results for its record's time.
 */
export function reachOfJoin({ beforeMs, afterMs }: JoinStep): { readonly backMs: number; readonly aheadMs: number } {
  return { backMs: Math.max(beforeMs, 0), aheadMs: Math.max(afterMs, 0) };
}

/** The times at which left rows at some times can have partners. */
export function rightTimesOf(step: JoinStep, leftTimes: Ranges): Ranges {
  const { backMs, aheadMs } = reachOfJoin(step);
  return widen(leftTimes, backMs, aheadMs);
}

/** The times of the left rows that right rows at some times can be partners of. */
export function leftTimesOf(step: JoinStep, rightTimes: Ranges): Ranges {
  const { backMs, aheadMs } = reachOfJoin(step);
  return widen(rightTimes, aheadMs, backMs);
}

/** A join's left side with only the columns that its condition and later steps read, and what those read of the partner. */
export function pruneLeft(
  step: Pairing,
  partner: Schema,
  uses: readonly ColumnUse[],
  pruner: Pruner,
): { readonly left: SelectStep; readonly partnerUses: ColumnUse[] } {
  const leftUses = wholeColumns(step.leftKeys);
  const fields: string[] = [];
  const divide = (some: readonly ColumnUse[], partnerColumn: string | undefined): void => {
    for (const use of some) {
      const [column, field] = use;
      if (column !== partnerColumn) leftUses.push(use);
      else fields.push(...(field === undefined ? Object.keys(partner) : [field]));
    }
  };
  divide(uses, keepsPartner(step.type) ? step.name : undefined);
  if (step.where) divide(usesOf(step.where.condition), step.where.partner);
  return { left: project(step.left, leftUses, pruner), partnerUses: wholeColumns(fields) };
}

/** One side of a join, with exactly the columns that are used. */
function project(side: Step, uses: readonly ColumnUse[], pruner: Pruner): SelectStep {
  const input = pruner.forUses(side, uses);
  const columns: Schema = usedOnly(input.columns, uses);
  return { kind: "select", input, columns, values: mapValues(columns, (_, name) => columnNode(columns, name)) };
}
