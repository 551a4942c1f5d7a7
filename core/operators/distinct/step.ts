import { invalid } from "../../base/errors.ts";
import { type Duration, foreverMs, parseDuration } from "../../base/time/duration.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import type { KeyedStep } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/** Drops a row if an earlier one with the same keys lies within `withinMs` before it. */
export interface DistinctStep extends KeyedStep {
  readonly kind: "distinct";
  readonly withinMs: number;
}

export function distinctStep(input: Step, by: string | readonly string[], within: Duration | "forever"): Step {
  const keys = [by ?? []].flat();
  if (keys.length === 0) throw invalid('"by" names no columns.', "Name the columns that make two records the same.");
  for (const key of keys) columnOf(input.columns, key);
  const withinMs = within === "forever" ? foreverMs : parseDuration(within, '"within"');
  return { kind: "distinct", input, keys, withinMs, columns: input.columns };
}
