import type { Evaluator } from "../operator.ts";
import { callsAt, outputsOf, releasedCalls } from "./calls.ts";
import { LiveProcess } from "./live.ts";
import type { ProcessStep } from "./step.ts";

export const processEvaluator: Evaluator<ProcessStep> = {
  // The user's function is not called here. `replay` has run it already, and this reads the calls that it recorded.
  async rows(step, { evaluation, times, at }) {
    const calls = await callsAt(evaluation, step, times, at);
    return outputsOf(evaluation, step, releasedCalls(evaluation, step, calls, at));
  },

  live: (step, wiring) => new LiveProcess(step, wiring),
};
