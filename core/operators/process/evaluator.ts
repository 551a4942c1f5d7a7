import { changeMarks, rowMarks } from "../../sql/changes.ts";
import { during } from "../../sql/text.ts";
import { withoutRejects } from "../common/evaluation/evaluation.ts";
import type { Evaluator } from "../operator.ts";
import { callChanges, callsAt, outputsOf } from "./calls.ts";
import type { ProcessStep } from "./step.ts";

/** The user's function is not called here. `replay` has run it already, and these read the calls that it recorded. */
export const processEvaluator: Evaluator<ProcessStep> = {
  async rows(step, { evaluation, times, at }) {
    return outputsOf(evaluation, step, await callsAt(evaluation, step, times, at), rowMarks);
  },

  async changes(step, { increment, times }) {
    const { rows, mayRetract, threw } = callChanges(increment, step);
    const mayChangeRejects = mayRetract || threw;
    const evaluation = mayChangeRejects ? increment : withoutRejects(increment);
    return { rows: outputsOf(evaluation, step, during(rows, times), changeMarks), mayRetract };
  },
};
