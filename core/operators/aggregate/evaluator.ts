import type { Ranges } from "../../base/time/ranges.ts";
import { rowMarks } from "../../sql/changes.ts";
import type { Relation } from "../../sql/text.ts";
import { during } from "../../sql/text.ts";
import { duringChecked } from "../common/evaluation/checked-rows.ts";
import type { Evaluation } from "../common/evaluation/evaluation.ts";
import { withReach } from "../common/evaluation/sessions.ts";
import type { Evaluator } from "../operator.ts";
import { aggregateDirectly, canGoDirect } from "./direct.ts";
import { liveAggregate } from "./live.ts";
import { finishPartials, identifyPartials, mergePartials, windowPartials } from "./partials.ts";
import type { AggregateStep } from "./step.ts";
import { typedResults } from "./typed-results.ts";
import { withPlainZerosSql } from "./zero-keys.ts";

/**
 * An aggregate is usually computed through partial aggregates, which can be merged. Other processes can then send their
 * partials in place of their rows, and the live form can start from them.
 */
export const aggregateEvaluator: Evaluator<AggregateStep> = {
  async rows(step, { evaluation, times, at, inputRows }) {
    const rows = await withReach(evaluation, step, times, async (reach) => {
      const sent =
        mergesPartials(evaluation, step) && (await evaluation.exchange?.partials(evaluation, step, reach, at));
      if (!sent) return aggregateRows(evaluation, step, await inputRows(step.input, reach), times);
      return finishPartials(step, during(identifyPartials(step, mergePartials(step, sent)), times));
    });
    return typedResults(evaluation, step, withPlainZerosSql(step, rows), rowMarks);
  },

  live: liveAggregate,
};

/** The aggregate's rows at some times. Its sums are still of a wider type than their columns. */
async function aggregateRows(
  evaluation: Evaluation,
  step: AggregateStep,
  input: Relation,
  times: Ranges,
): Promise<Relation> {
  if (goesDirect(evaluation, step)) return aggregateDirectly(evaluation.task, step, input, times);
  const partials = identifyPartials(step, await windowPartials(evaluation.task.sql, step, input));
  return finishPartials(step, duringChecked(step.input, partials, times));
}

/** One record can join two sessions into one, so a session's partials can't simply be merged with new ones. */
function mergesPartials(evaluation: Evaluation, step: AggregateStep): boolean {
  return step.window.kind !== "session" && !goesDirect(evaluation, step);
}

/** Whether it is computed straight from its rows, since making partials has failed. */
function goesDirect({ fallbacks }: Evaluation, step: AggregateStep): boolean {
  return fallbacks.aggregatesDirectly && canGoDirect(step);
}
