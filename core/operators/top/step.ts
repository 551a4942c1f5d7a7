import { invalid } from "../../base/errors.ts";
import { checkColumnNames } from "../../base/schema/column.ts";
import { isScalar, typeIn } from "../../base/schema/data-type.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import type { Groups } from "../common/grouping.ts";
import { checkGroups, windowSchema } from "../common/grouping.ts";
import type { Grouping } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/** Keeps the `count` rows with the largest `by` in each window and group. */
export interface TopStep extends Grouping {
  readonly kind: "top";
  readonly count: number;
  readonly by: ExprNode;
}

export function topStep(input: Step, groups: Groups, count: number, by: ExprNode): TopStep {
  checkGroups(input, groups);
  if (!Number.isSafeInteger(count) || count < 1)
    throw invalid(`top was asked for ${count} rows.`, "Ask for one or more.");
  if (!isScalar(by.type)) throw invalid("top can't order by a struct, list or JSON.", "Use a plain column.");
  const window = groups.window ?? { kind: typeIn(input.columns, "windowStart") ? "own" : "all" };
  const columns = groups.window ? { ...windowSchema, ...input.columns, ...windowSchema } : input.columns;
  checkColumnNames(Object.keys(columns));
  return { kind: "top", input, window, keys: groups.keys, count, by, columns };
}
