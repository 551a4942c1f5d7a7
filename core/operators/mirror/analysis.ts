import { hasNoExpressions } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import type { MirrorStep } from "./step.ts";

export const mirrorAnalysis: Analysis<MirrorStep> = {
  ...hasNoExpressions,
  inputs: () => [],
  withInputs: (step) => step,
  isStateful: true,
  runsUserCode: false,
  checksItsInput: false,
  materialisesInput: () => false,
  // The other site's windows are not known here, so each row stands for its own instant.
  timeOrigin: (step) => (step.time === undefined ? { window: { kind: "all" } } : { inputs: [] }),
  // Nothing at this site changes its rows.
  affectedTimes: () => [],
  inputTimes: () => [],
  distortedTimes: () => [],
  prune: (step) => step,
  shard: () => undefined,
  shardByColumn: () => undefined,
};
