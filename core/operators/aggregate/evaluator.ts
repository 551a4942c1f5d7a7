import type { Ranges } from "../../base/time/ranges.ts";
import { rowMarks } from "../../sql/changes.ts";
import type { Relation } from "../../sql/text.ts";
import { during } from "../../sql/text.ts";
import { duringChecked } from "../common/evaluation/checked-rows.ts";
import type { Evaluation } from "../common/evaluation/evaluation.ts";
import { inKeyPasses } from "../common/evaluation/key-passes.ts";
import { withReach } from "../common/evaluation/sessions.ts";
import type { Evaluator } from "../operator.ts";
import { aggregateDirectly, canGoDirect } from "./direct.ts";
import { liveAggregate } from "./live.ts";
import { finishPartials, identifyPartials, mergePartials, windowPartials } from "./partials.ts";
import { readSaved, withSaved } from "./saved-partials.ts";
import type { AggregateStep } from "./step.ts";
import { typedResults } from "./typed-results.ts";
import { withPlainZerosSql } from "./zero-keys.ts";

/**
 * An aggregate is usually computed through partial aggregates, which can be merged. Other processes can then send their
 * partials in place of their rows, and the live form can start from them. Those that were saved of
 * expired records are merged in.
 */
export const aggregateEvaluator: Evaluator<AggregateStep> = {
  async rows(step, { evaluation, times, at, inputRows }) {
    const rows = await withReach(evaluation, step, times, async (reach) => {
      const saved = await readSaved(evaluation, step);
      const sent =
        mergesPartials(evaluation, step) && (await evaluation.exchange?.partials(evaluation, step, reach, at));
      if (!sent) {
        const input = await inputRows(step.input, reach);
        return inKeyPasses(evaluation, step.keys, (share) =>
          aggregateRows(evaluation, step, share(input), saved && share(saved), times),
        );
      }
      const partials = withSaved(step, mergePartials(step, sent), saved);
      return finishPartials(step, during(identifyPartials(step, partials), times));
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
  saved: Relation | undefined,
  times: Ranges,
): Promise<Relation> {
  if (goesDirect(evaluation, step)) return aggregateDirectly(evaluation.task, step, input, times, saved);
  const partials = withSaved(step, await windowPartials(evaluation.task.sql, step, input), saved);
  return finishPartials(step, duringChecked(step.input, identifyPartials(step, partials), times));
}

/** One record can join two sessions into one, so a session's partials can't simply be merged with new ones. */
function mergesPartials(evaluation: Evaluation, step: AggregateStep): boolean {
  return step.window.kind !== "session" && !goesDirect(evaluation, step);
}

/** Whether it is computed straight from its rows, since making partials has failed. */
function goesDirect({ fallbacks }: Evaluation, step: AggregateStep): boolean {
  return fallbacks.aggregatesDirectly && canGoDirect(step);
}
