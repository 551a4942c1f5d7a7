import { mapValues } from "../../base/schema/data-type.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import { canFail } from "../../plan/expressions/fallible.ts";
import { usesOf, wholeColumns } from "../common/analysis/column-uses.ts";
import { unusedName, widened } from "../common/analysis/hoist.ts";
import { hasOneInput, worksByKey, worksByWindow } from "../common/analysis/traits.ts";
import { withHoisted, zoneExpressions } from "../common/row-zones.ts";
import type { Analysis } from "../operator.ts";
import type { AggregateNode } from "./functions.ts";
import { canOverflow } from "./functions.ts";
import type { AggregateStep, Aggregating } from "./step.ts";

export const aggregateAnalysis: Analysis<AggregateStep> = {
  ...hasOneInput,
  ...worksByKey,
  ...worksByWindow,
  runsUserCode: false,
  checksItsInput: false,
  // Rows are reduced as they are read, except that sessions are found by sorting them.
  materialisesInput: (step) => step.window.kind === "session",
  expressions: expressionsOf,
  canOverflow: (step) => Object.values(step.aggregates).some(canOverflow),

  hoistFallible(step, extendInput) {
    const { aggregates, hoisted } = hoistArguments(step);
    return withHoisted(Object.keys(hoisted).length === 0 ? step : { ...step, aggregates }, hoisted, extendInput);
  },

  prune(step, _uses, pruner) {
    const uses = [...wholeColumns(step.keys), ...expressionsOf(step).flatMap(usesOf)];
    return { ...step, input: pruner.forUses(step.input, uses) };
  },
};

/** The step's aggregates with a column in place of each argument that can fail, and what those columns are to be. */
export function hoistArguments(step: Aggregating): {
  readonly aggregates: Record<string, AggregateNode>;
  readonly hoisted: Record<string, ExprNode>;
} {
  const hoisted: Record<string, ExprNode> = {};
  const aggregates = mapValues(step.aggregates, (aggregate, name): AggregateNode => {
    const { fn, arg } = aggregate;
    if (!arg || !canFail(arg)) return aggregate;
    const column = unusedName(step.input.columns, `argument of ${name}`);
    const value = keepsArgumentType[fn] ? arg : widened(arg);
    hoisted[column] = value;
    return { ...aggregate, arg: { kind: "column", name: column, type: value.type } };
  });
  return { aggregates, hoisted };
}

function expressionsOf(step: AggregateStep): ExprNode[] {
  return [...Object.values(step.aggregates).flatMap(({ arg }) => arg ?? []), ...zoneExpressions(step.window)];
}

/** Whether each function's result has its argument's type. The argument must then fit that type too. */
const keepsArgumentType: Readonly<Record<AggregateNode["fn"], boolean>> = {
  sum: true,
  min: true,
  max: true,
  first: true,
  last: true,
  nthLargest: true,
  nthSmallest: true,
  collect: true,
  count: false,
  countDistinct: false,
  avg: false,
  quantile: false,
  stddev: false,
  approxDistinct: false,
  approxQuantile: false,
};
