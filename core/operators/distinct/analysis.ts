import { widen } from "../../base/time/ranges.ts";
import { hasNoExpressions, hasOneInput, needsAllColumns, worksByKey } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import type { DistinctStep } from "./step.ts";

export const distinctAnalysis: Analysis<DistinctStep> = {
  ...hasOneInput,
  ...worksByKey,
  ...hasNoExpressions,
  ...needsAllColumns,
  runsUserCode: false,
  checksItsInput: false,
  materialisesInput: () => true,
  timeOrigin: (step) => ({ inputs: [step.input] }),
  // A record can make a duplicate of any that follows it within `withinMs`, so each row depends on that much of the past.
  affectedTimes: (step, changed) => widen(changed.inInput(step.input), 0, step.withinMs),
  inputTimes: (step, output) => [widen(output, step.withinMs, 0)],
};
