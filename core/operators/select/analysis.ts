import { usedOnly, usesOf } from "../common/analysis/column-uses.ts";
import { hasOneInput, worksRowByRow } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import type { SelectStep } from "./step.ts";

export const selectAnalysis: Analysis<SelectStep> = {
  ...hasOneInput,
  ...worksRowByRow,
  runsUserCode: false,
  checksItsInput: false,
  materialisesInput: () => false,
  expressions: (step) => Object.values(step.values),
  canOverflow: () => false,
  hoistFallible: (step) => step,

  prune(step, uses, pruner) {
    const values = usedOnly(step.values, uses);
    const input = pruner.forUses(step.input, Object.values(values).flatMap(usesOf));
    return { ...step, values, columns: usedOnly(step.columns, uses), input };
  },

  shardByColumn(step, column, sharder) {
    const value = step.values[column];
    // A column that is only copied or renamed can be divided before this step. One that is computed can't.
    return value?.kind === "column" ? sharder.inputsByColumn(step, value.name) : sharder.filterOutput(step, column);
  },
};
