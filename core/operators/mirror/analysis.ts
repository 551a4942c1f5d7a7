import { hasNoExpressions, hasNoInputs } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import type { MirrorStep } from "./step.ts";

export const mirrorAnalysis: Analysis<MirrorStep> = {
  ...hasNoInputs,
  ...hasNoExpressions,
  isStateful: true,
  // The other site's windows are not known here, so each row stands for its own instant.
  timeOrigin: (step) => (step.time === undefined ? { window: { kind: "all" } } : { inputs: [] }),
  // Nothing at this site changes its rows.
  affectedTimes: () => [],
  shard: () => undefined,
  shardByColumn: () => undefined,
};
