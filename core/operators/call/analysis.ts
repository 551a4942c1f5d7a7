import { hasNoExpressions, hasOneInput, staysShared, worksRowByRow } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import type { CallStep } from "./step.ts";

export const callAnalysis: Analysis<CallStep> = {
  ...hasOneInput,
  ...worksRowByRow,
  ...hasNoExpressions,
  ...staysShared,
  runsUserCode: true,
  checksItsInput: true,
  materialisesInput: () => true,

  // Only a filter is known to leave its input's columns as they are.
  shardByColumn: (step, column, sharder) =>
    step.call.mode === "filter" ? sharder.inputsByColumn(step, column) : sharder.filterOutput(step, column),
};
