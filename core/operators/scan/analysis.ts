import { hasNoExpressions } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import type { ScanStep } from "./step.ts";
import { scanned } from "./step.ts";

export const scanAnalysis: Analysis<ScanStep> = {
  ...hasNoExpressions,
  inputs: () => [],
  withInputs: (step) => step,
  isStateful: false,
  runsUserCode: false,
  checksItsInput: false,
  materialisesInput: () => false,
  timeOrigin: () => ({ inputs: [] }),
  affectedTimes: (step, changed) => scanned(step, changed.inStream(step.stream.name)),
  inputTimes: () => [],
  distortedTimes: () => [],
  prune: (step) => step,
  // Records have no key of their own, so they are shared out by their ids.
  shard: (step, sharder) => sharder.filterOutput(step, "_id"),
  shardByColumn: (step, column, sharder) => sharder.filterOutput(step, column),
};
