import { mapValues } from "../../base/schema/data-type.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import { usedOnly } from "../common/analysis/column-uses.ts";
import { hasNoExpressions, hasOneInput, worksRowByRow } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import { isFromList, type UnnestStep } from "./step.ts";

export const unnestAnalysis: Analysis<UnnestStep> = {
  ...hasOneInput,
  ...worksRowByRow,
  ...hasNoExpressions,
  runsUserCode: false,
  checksItsInput: false,
  materialisesInput: () => false,

  // Each column that is passed on is copied for every item, so those that no later step reads are left behind.
  prune(step, uses, pruner) {
    const input = pruner.forUses(step.input, [...uses.filter(([column]) => !isFromList(step, column)), [step.list]]);
    const columns = mapValues(usedOnly(step.columns, [...uses, [step.item]]), (type, name) =>
      isFromList(step, name) ? type : columnOf(input.columns, name),
    );
    return { ...step, input, columns };
  },

  shardByColumn: (step, column, sharder) =>
    isFromList(step, column) ? sharder.filterOutput(step, column) : sharder.inputsByColumn(step, column),
};
