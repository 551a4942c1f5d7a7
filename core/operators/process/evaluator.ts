import type { Evaluator } from "../operator.ts";
import { callsAt, outputsOf } from "./calls.ts";
import { LiveProcess } from "./live.ts";
import type { ProcessStep } from "./step.ts";

export const processEvaluator: Evaluator<ProcessStep> = {
  // The user's function is not called here. `replay` has run it already, and this reads the calls that it recorded.
  async rows(step, { evaluation, times, at }) {
    return outputsOf(evaluation, step, await callsAt(evaluation, step, times, at));
  },

  live: (step, wiring) => new LiveProcess(step, wiring),
};
