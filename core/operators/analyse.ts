import { aggregateAnalysis } from "./aggregate/analysis.ts";
import { callAnalysis } from "./call/analysis.ts";
import { distinctAnalysis } from "./distinct/analysis.ts";
import { joinAnalysis } from "./join/analysis.ts";
import { lookupAnalysis } from "./lookup/analysis.ts";
import { mirrorAnalysis } from "./mirror/analysis.ts";
import type { Analysis } from "./operator.ts";
import { overAnalysis } from "./over/analysis.ts";
import { processAnalysis } from "./process/analysis.ts";
import { resultsAnalysis } from "./results/analysis.ts";
import { scanAnalysis } from "./scan/analysis.ts";
import { selectAnalysis } from "./select/analysis.ts";
import type { Step, StepOfKind } from "./step.ts";
import { tableAnalysis } from "./table/analysis.ts";
import { topAnalysis } from "./top/analysis.ts";
import { unionAnalysis } from "./union/analysis.ts";
import { unnestAnalysis } from "./unnest/analysis.ts";
import { whereAnalysis } from "./where/analysis.ts";

const analyses: { readonly [Kind in Step["kind"]]: Analysis<StepOfKind<Kind>> } = {
  scan: scanAnalysis,
  results: resultsAnalysis,
  mirror: mirrorAnalysis,
  where: whereAnalysis,
  select: selectAnalysis,
  call: callAnalysis,
  unnest: unnestAnalysis,
  union: unionAnalysis,
  distinct: distinctAnalysis,
  join: joinAnalysis,
  table: tableAnalysis,
  lookup: lookupAnalysis,
  aggregate: aggregateAnalysis,
  top: topAnalysis,
  over: overAnalysis,
  process: processAnalysis,
};

/** The analysis of a step's own kind. Give its methods that same step. */
export function analysisOf(step: Step): Analysis<Step> {
  return analyses[step.kind];
}

export function isStepKind(kind: unknown): kind is Step["kind"] {
  return typeof kind === "string" && Object.hasOwn(analyses, kind);
}
