import { invalid } from "../../base/errors.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { plain } from "../../plan/expressions/expr-node.ts";
import { columnOf, withRow } from "../../plan/expressions/row-ref.ts";
import { zoneNode } from "../../plan/expressions/zone.ts";
import type { RowCalendar, StepWindow, Window } from "../../plan/windows.ts";
import type { Step } from "../step.ts";
import { coversAllTime } from "./analysis/output-windows.ts";

/** What `window` and `groupBy` have said so far. */
export interface Groups<R = unknown> {
  readonly window?: Window | RowCalendar<R>;
  readonly keys: readonly string[];
}

export const windowSchema: Schema = { windowStart: plain("timestamp"), windowEnd: plain("timestamp") };

/** Checks a step's groups against its input, and gives their window, if they have one. */
export function checkedWindow<R>(input: Step, { window, keys }: Groups<R>): StepWindow | undefined {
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
  if (window?.kind !== "rowCalendar") return window;
  return { ...window, zone: zoneNode(withRow(input.columns, window.zone), "calendar") };
}
