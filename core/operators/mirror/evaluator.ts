import { assert } from "../../base/errors.ts";
import { readResults } from "../../storage/results/read-results.ts";
import type { Evaluator } from "../operator.ts";
import type { MirrorStep } from "./step.ts";

export const mirrorEvaluator: Evaluator<MirrorStep> = {
  // Only `verify` asks. This site has nothing but the copy to go by, so it checks only that the copy can be read.
  rows: ({ jobName, columns }, { evaluation: { task, snapshot }, times }) =>
    readResults(task, snapshot, { job: jobName, name: "rows", columns }, times),
  live() {
    assert(false, "a mirror is copied, and takes no part in ticks");
  },
};
