import { canFail } from "../../plan/expressions/fallible.ts";
import { columnNode } from "../../plan/expressions/row-ref.ts";
import { unusedName, widened } from "../common/analysis/hoist.ts";
import { hasOneInput, needsAllColumns, worksByKey, worksByWindow } from "../common/analysis/traits.ts";
import { withHoisted, zoneExpressions } from "../common/row-zones.ts";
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
  expressions: (step) => [step.by, ...zoneExpressions(step.window)],
  canOverflow: () => false,

  hoistFallible(step, extendInput) {
    if (!canFail(step.by)) return withHoisted(step, {}, extendInput);
    const column = unusedName(step.input.columns, "order of top");
    const hoisted = withHoisted(step, { [column]: widened(step.by) }, extendInput);
    return { ...hoisted, by: columnNode(hoisted.input.columns, column) };
  },
};
