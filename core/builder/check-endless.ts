import { invalid } from "../base/errors.ts";
import { foreverMs } from "../base/time/duration.ts";
import { unsavedStreamsOf } from "../operators/common/analysis/saved-aggregates.ts";
import { allUpstreamJobsOf, stepsOf } from "../operators/common/analysis/tree.ts";
import { waitsForEver } from "../operators/join/step.ts";
import type { Step } from "../operators/step.ts";

// A step whose `within` is "forever" can't be used with options that count on an end.

/** A step that needs all of some input's history. */
interface EndlessNeed {
  readonly input: Step;
  readonly why: string;
  /** The option that would end it. */
  readonly option: string;
}

/** Refuses a step that needs all of a stream whose archive expires. Its results would all become a gap. */
export function checkHistoryIsKept(plan: Step): void {
  for (const { input, why, option } of stepsOf(plan).flatMap((step) => endlessNeedOf(step) ?? [])) {
    const expiring = unsavedStreamsOf(plan, input).find(({ keepMs, table }) => keepMs !== undefined && !table);
    if (!expiring) continue;
    throw invalid(
      `${why}, but stream "${expiring.name}" expires its history.`,
      `Remove its "archive.keep", or give "${option}" a duration.`,
    );
  }
}

function endlessNeedOf(step: Step): EndlessNeed | undefined {
  if (step.kind === "distinct" && step.withinMs === foreverMs)
    return { input: step.input, why: 'A "distinct" step looks back for ever', option: "within" };
  if (step.kind === "over" && step.withinMs === foreverMs)
    return { input: step.input, why: 'An "over" step looks back for ever', option: "within" };
  if (step.kind !== "join") return undefined;
  // A new record has rows of any age computed again, and those need both sides.
  if (waitsForEver(step))
    return {
      input: step,
      why: `Join "${step.name}" waits for ever for a partner`,
      option: step.afterMs === foreverMs ? "after" : "before",
    };
  if (step.beforeMs !== foreverMs) return undefined;
  return { input: step.right, why: `Join "${step.name}" looks back for ever`, option: "before" };
}

/** Refuses something that waits for a plan's rows to be complete, if a join keeps them from ever being so. */
export function checkCanComplete(plan: Step, consequence: string): void {
  const plans = [plan, ...allUpstreamJobsOf(plan).map((job) => job.plan)];
  for (const step of plans.flatMap((each) => stepsOf(each))) {
    if (step.kind !== "join" || !waitsForEver(step)) continue;
    throw invalid(
      `Join "${step.name}" waits for ever for a partner, so its rows are never complete, and ${consequence}.`,
      `Give its "within" a duration in place of "forever".`,
    );
  }
}
