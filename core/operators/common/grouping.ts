import { invalid } from "../../base/errors.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { plain } from "../../plan/expressions/expr-node.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import type { Window } from "../../plan/windows.ts";
import type { Step } from "../step.ts";
import { coversAllTime } from "./analysis/output-windows.ts";

/** What `window` and `groupBy` have said so far. */
export interface Groups {
  readonly window?: Window;
  readonly keys: readonly string[];
}

export const windowSchema: Schema = { windowStart: plain("timestamp"), windowEnd: plain("timestamp") };

export function checkGroups(input: Step, { window, keys }: Groups): void {
  for (const key of keys) columnOf(input.columns, key);
  if (window !== undefined && typeof window.kind !== "string") {
    throw invalid(`${JSON.stringify(window)} is not a window.`, 'Use one such as tumbling("1h").');
  }
  if (window !== undefined && coversAllTime(input)) {
    throw invalid(
      "These rows cover all time, so no window can hold them.",
      "Give the earlier aggregate or top a window too.",
    );
  }
}
