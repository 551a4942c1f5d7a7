import type { Ranges } from "../base/time/ranges.ts";
import type { Coverage } from "../catalog/job/entries.ts";
import type { KeyTest } from "../catalog/stream/key-bounds.ts";
import type { Relation } from "../sql/text.ts";
import { emptyRows } from "../sql/text.ts";
import { aggregateEvaluator } from "./aggregate/evaluator.ts";
import { callEvaluator } from "./call/evaluator.ts";
import { keyTestsBelow } from "./common/analysis/key-tests.ts";
import type { Evaluation } from "./common/evaluation/evaluation.ts";
import type { LiveOperator, Wiring } from "./common/live/live-operator.ts";
import { distinctEvaluator } from "./distinct/evaluator.ts";
import { joinEvaluator } from "./join/evaluator.ts";
import { lookupEvaluator } from "./lookup/evaluator.ts";
import { mirrorEvaluator } from "./mirror/evaluator.ts";
import type { Evaluator } from "./operator.ts";
import { overEvaluator } from "./over/evaluator.ts";
import { processEvaluator } from "./process/evaluator.ts";
import { resultsEvaluator } from "./results/evaluator.ts";
import { scanEvaluator } from "./scan/evaluator.ts";
import { selectEvaluator } from "./select/evaluator.ts";
import type { Step, StepOfKind } from "./step.ts";
import { tableEvaluator } from "./table/evaluator.ts";
import { topEvaluator } from "./top/evaluator.ts";
import { unionEvaluator } from "./union/evaluator.ts";
import { unnestEvaluator } from "./unnest/evaluator.ts";
import { whereEvaluator } from "./where/evaluator.ts";

const evaluators: { readonly [Kind in Step["kind"]]: Evaluator<StepOfKind<Kind>> } = {
  scan: scanEvaluator,
  results: resultsEvaluator,
  mirror: mirrorEvaluator,
  where: whereEvaluator,
  select: selectEvaluator,
  call: callEvaluator,
  unnest: unnestEvaluator,
  union: unionEvaluator,
  distinct: distinctEvaluator,
  join: joinEvaluator,
  table: tableEvaluator,
  lookup: lookupEvaluator,
  aggregate: aggregateEvaluator,
  top: topEvaluator,
  over: overEvaluator,
  process: processEvaluator,
};

function evaluatorOf(step: Step): Evaluator<Step> {
  return evaluators[step.kind];
}

/** A step's rows at some times, made from exactly the records of a coverage. Each has its columns, `_time` and `_id`. */
export async function rowsOf(
  evaluation: Evaluation,
  step: Step,
  times: Ranges,
  at: Coverage,
  keys: readonly KeyTest[] = [],
): Promise<Relation> {
  if (times.length === 0) return emptyRows(step.columns);
  const fromOtherProcesses = await evaluation.exchange?.rows(evaluation, step, times, at);
  if (fromOtherProcesses) return fromOtherProcesses;
  return evaluatorOf(step).rows(step, {
    evaluation,
    times,
    at,
    keys,
    inputRows: (input, inputTimes) => rowsOf(evaluation, input, inputTimes, at, keyTestsBelow(step, keys)),
  });
}

export function liveOperatorOf(step: Step, wiring: Wiring): LiveOperator {
  return evaluatorOf(step).live(step, wiring);
}
