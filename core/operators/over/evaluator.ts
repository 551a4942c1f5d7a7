import { rowMarks } from "../../sql/changes.ts";
import { typedResults } from "../aggregate/typed-results.ts";
import { rowsByKey } from "../common/evaluation/sessions.ts";
import type { Evaluator } from "../operator.ts";
import { overRows } from "./bulk.ts";
import { LiveOver } from "./live.ts";
import { MovingFrames } from "./moving.ts";
import { RunningFrames } from "./running.ts";
import { isRunning, type OverStep } from "./step.ts";

export const overEvaluator: Evaluator<OverStep> = {
  async rows(step, request) {
    const { evaluation, times } = request;
    const rows = await rowsByKey(step, request, (input) => overRows(evaluation, step, input, times));
    return typedResults(evaluation, step, rows, rowMarks);
  },

  live: (step, wiring) =>
    new LiveOver(step, isRunning(step) ? new RunningFrames(step, wiring) : new MovingFrames(step, wiring)),
};
