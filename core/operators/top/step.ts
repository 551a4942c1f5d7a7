import { invalid } from "../../base/errors.ts";
import { checkColumnNames } from "../../base/schema/column.ts";
import { isScalar, typeIn } from "../../base/schema/data-type.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import { rowCalendarUnitsOf } from "../common/analysis/output-windows.ts";
import type { Groups } from "../common/grouping.ts";
import { checkedWindow, windowSchema } from "../common/grouping.ts";
import type { Grouping } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/** Keeps the `count` rows with the largest `by` in each window and group. */
export interface TopStep extends Grouping {
  readonly kind: "top";
  readonly count: number;
  readonly by: ExprNode;
}

export function topStep<R>(input: Step, groups: Groups<R>, count: number, by: ExprNode): TopStep {
  const given = checkedWindow(input, groups);
  if (!Number.isSafeInteger(count) || count < 1)
    throw invalid(`top was asked for ${count} rows.`, "Ask for one or more.");
  if (!isScalar(by.type)) throw invalid("top can't order by a struct, list or JSON.", "Use a plain column.");
  const window = given ?? { kind: typeIn(input.columns, "windowStart") ? "own" : "all" };
  const columns = given ? { ...windowSchema, ...input.columns, ...windowSchema } : input.columns;
  checkColumnNames(Object.keys(columns));
  const keys = window.kind === "own" ? [...groups.keys, ...endKey(input, groups.keys)] : groups.keys;
  return { kind: "top", input, window, keys, count, by, columns };
}

/** Rows are in the same window if they have the same time, unless their windows are of many zones, and may end apart. */
function endKey(input: Step, keys: readonly string[]): string[] {
  const hasEnd = typeIn(input.columns, "windowEnd")?.kind === "timestamp";
  return hasEnd && rowCalendarUnitsOf(input).length > 0 && !keys.includes("windowEnd") ? ["windowEnd"] : [];
}
