import { usesOf } from "../common/analysis/column-uses.ts";
import { hasOneInput, worksRowByRow } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import type { WhereStep } from "./step.ts";

export const whereAnalysis: Analysis<WhereStep> = {
  ...hasOneInput,
  ...worksRowByRow,
  runsUserCode: false,
  checksItsInput: false,
  materialisesInput: () => false,
  expressions: (step) => [step.condition],
  canOverflow: () => false,
  hoistFallible: (step) => step,

  prune(step, uses, pruner) {
    const input = pruner.forUses(step.input, [...uses, ...usesOf(step.condition)]);
    return { ...step, input, columns: input.columns };
  },

  shardByColumn: (step, column, sharder) => sharder.inputsByColumn(step, column),
};
