import { resultsSource } from "../../catalog/job/result-changes.ts";
import { hasNoExpressions, hasNoInputs } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import type { ResultsStep } from "./step.ts";

export const resultsAnalysis: Analysis<ResultsStep> = {
  ...hasNoInputs,
  ...hasNoExpressions,
  // Each of its rows may stand for many records, and can be retracted.
  isStateful: true,
  timeOrigin: (step) => ({ inputs: step.adjustments ? [] : [step.job.plan] }),
  affectedTimes: (step, changed) => changed.inStream(resultsSource(step.job.name)),
  // Every shard would have to read the rows at the same moment.
  shard: () => undefined,
  shardByColumn: () => undefined,
};
