import { canFail } from "../../plan/expressions/fallible.ts";
import { columnNode } from "../../plan/expressions/row-ref.ts";
import { unusedName, widened } from "../common/analysis/hoist.ts";
import { hasOneInput, needsAllColumns, worksByKey, worksByWindow } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import type { TopStep } from "./step.ts";

export const topAnalysis: Analysis<TopStep> = {
  ...hasOneInput,
  ...worksByKey,
  ...worksByWindow,
  ...needsAllColumns,
  runsUserCode: false,
  checksItsInput: false,
  materialisesInput: () => true,
  expressions: (step) => [step.by],
  canOverflow: () => false,

  hoistFallible(step, extendInput) {
    if (!canFail(step.by)) return step;
    const column = unusedName(step.input.columns, "order of top");
    const input = extendInput({ [column]: widened(step.by) });
    return { ...step, input, by: columnNode(input.columns, column) };
  },
};
