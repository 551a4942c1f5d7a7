import { hasNoExpressions, hasNoInputs } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import type { ScanStep } from "./step.ts";
import { scanned } from "./step.ts";

export const scanAnalysis: Analysis<ScanStep> = {
  ...hasNoInputs,
  ...hasNoExpressions,
  isStateful: false,
  timeOrigin: () => ({ inputs: [] }),
  affectedTimes: (step, changed) => scanned(step, changed.inStream(step.stream.name)),
  // Records have no key of their own, so they are shared out by their ids.
  shard: (step, sharder) => sharder.filterOutput(step, "_id"),
  shardByColumn: (step, column, sharder) => sharder.filterOutput(step, column),
};
