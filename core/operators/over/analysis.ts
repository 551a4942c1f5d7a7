import { mapValues } from "../../base/schema/data-type.ts";
import { widen } from "../../base/time/ranges.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import { canFail } from "../../plan/expressions/fallible.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import { hoistArguments } from "../aggregate/analysis.ts";
import { canOverflow } from "../aggregate/functions.ts";
import { usedOnly, usesOf, wholeColumns } from "../common/analysis/column-uses.ts";
import { unusedName } from "../common/analysis/hoist.ts";
import { hasOneInput, worksByKey } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import { isComputed } from "./columns.ts";
import type { OverStep } from "./step.ts";

export const overAnalysis: Analysis<OverStep> = {
  ...hasOneInput,
  ...worksByKey,
  runsUserCode: false,
  checksItsInput: false,
  materialisesInput: () => true,
  timeOrigin: (step) => ({ inputs: [step.input] }),
  // A row that is exactly `withinMs` older is outside the frame.
  affectedTimes: (step, changed) => widen(changed.inInput(step.input), 0, step.withinMs - 1),
  inputTimes: (step, output) => [widen(output, step.withinMs - 1, 0)],
  expressions: argumentsOf,
  canOverflow: (step) => Object.values(step.aggregates).some(canOverflow),

  hoistFallible(step, extendInput) {
    const { aggregates, hoisted } = hoistArguments(step);
    const previous = mapValues(step.previous, (arg, name): ExprNode => {
      if (!canFail(arg)) return arg;
      const column = unusedName(step.input.columns, `argument of ${name}`);
      hoisted[column] = arg;
      return { kind: "column", name: column, type: arg.type };
    });
    return Object.keys(hoisted).length === 0 ? step : { ...step, aggregates, previous, input: extendInput(hoisted) };
  },

  // The live form keeps the columns that it passes on, in case a late record changes their row.
  prune(step, uses, pruner) {
    const passed = uses.filter(([column]) => !isComputed(step, column));
    const input = pruner.forUses(step.input, [
      ...passed,
      ...wholeColumns(step.keys),
      ...argumentsOf(step).flatMap(usesOf),
    ]);
    const computed = wholeColumns(Object.keys({ ...step.aggregates, ...step.previous }));
    const columns = mapValues(usedOnly(step.columns, [...passed, ...computed]), (type, name) =>
      isComputed(step, name) ? type : columnOf(input.columns, name),
    );
    return { ...step, input, columns };
  },

  shardByColumn: (step, column, sharder) =>
    isComputed(step, column) ? undefined : worksByKey.shardByColumn(step, column, sharder),
};

function argumentsOf({ aggregates, previous }: OverStep): ExprNode[] {
  return [...Object.values(aggregates).flatMap(({ arg }) => arg ?? []), ...Object.values(previous)];
}
