import type { Ranges } from "../base/time/ranges.ts";
import { intersect } from "../base/time/ranges.ts";
import type { Coverage } from "../catalog/job/entries.ts";
import type { Changes } from "../sql/changes.ts";
import type { Relation } from "../sql/text.ts";
import { emptyRows } from "../sql/text.ts";
import { aggregateEvaluator } from "./aggregate/evaluator.ts";
import { callEvaluator } from "./call/evaluator.ts";
import type { Evaluation, Increment } from "./common/evaluation/evaluation.ts";
import { changedTimes, withoutRejects } from "./common/evaluation/evaluation.ts";
import { distinctEvaluator } from "./distinct/evaluator.ts";
import { joinEvaluator } from "./join/evaluator.ts";
import type { Evaluator } from "./operator.ts";
import { processEvaluator } from "./process/evaluator.ts";
import { scanEvaluator } from "./scan/evaluator.ts";
import { selectEvaluator } from "./select/evaluator.ts";
import type { Step, StepOfKind } from "./step.ts";
import { topEvaluator } from "./top/evaluator.ts";
import { unionEvaluator } from "./union/evaluator.ts";
import { whereEvaluator } from "./where/evaluator.ts";

const evaluators: { readonly [Kind in Step["kind"]]: Evaluator<StepOfKind<Kind>> } = {
  scan: scanEvaluator,
  where: whereEvaluator,
  select: selectEvaluator,
  call: callEvaluator,
  union: unionEvaluator,
  distinct: distinctEvaluator,
  join: joinEvaluator,
  aggregate: aggregateEvaluator,
  top: topEvaluator,
  process: processEvaluator,
};

function evaluatorOf(step: Step): Evaluator<Step> {
  return evaluators[step.kind];
}

/** A step's rows at some times, made from exactly the records of a coverage. Each has its columns, `_time` and `_id`. */
export async function rowsOf(evaluation: Evaluation, step: Step, times: Ranges, at: Coverage): Promise<Relation> {
  if (times.length === 0) return emptyRows(step.columns);
  const fromOtherProcesses = await evaluation.exchange?.rows(evaluation, step, times, at);
  if (fromOtherProcesses) return fromOtherProcesses;
  return evaluatorOf(step).rows(step, {
    evaluation,
    times,
    at,
    inputRows: (input, inputTimes) => rowsOf(evaluation, input, inputTimes, at),
  });
}

/** How a step's rows at some times differ between an increment's two coverages, or undefined if they don't. */
export async function changesOf(
  increment: Increment,
  step: Step,
  wanted: Ranges,
  path: string,
): Promise<Changes | undefined> {
  const times = intersect(wanted, changedTimes(increment, step, increment.from, increment.coverage));
  if (times.length === 0) return undefined;
  const fromOtherProcesses = await increment.exchange?.changes?.(increment, step, times, path);
  if (fromOtherProcesses) return fromOtherProcesses;
  return evaluatorOf(step).changes(step, {
    increment,
    times,
    path,
    inputChanges: (input, inputTimes, inputPath) => changesOf(increment, input, inputTimes, inputPath),
    lookUpRows: (input, inputTimes, at) => rowsOf(withoutRejects(increment), input, inputTimes, at),
  });
}
