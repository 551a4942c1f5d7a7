import type { Evaluator } from "../operator.ts";
import { joinRows } from "./bulk.ts";
import { LiveJoin } from "./live.ts";

import type { JoinStep } from "./step.ts";

export const joinEvaluator: Evaluator<JoinStep> = {
  rows: joinRows,
  live: (step, wiring) => new LiveJoin(step, wiring),
};
