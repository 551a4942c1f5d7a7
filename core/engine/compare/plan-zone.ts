import { analysisOf } from "../../operators/analyse.ts";
import type { Step } from "../../operators/step.ts";

/** The zone of a plan's calendar windows, if it has any. A day in Berlin is then not counted under the day before. */
export function zoneOf(step: Step): string | undefined {
  const origin = analysisOf(step).timeOrigin(step);
  if ("window" in origin) return origin.window.kind === "calendar" ? origin.window.zone : undefined;
  const [first] = origin.inputs;
  return first && zoneOf(first);
}
