import { fingerprint } from "../../../base/fingerprint.ts";
import { remembered } from "../../../base/remembered.ts";
import type { JobEntry, SavedAggregate } from "../../../catalog/job/entries.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import type { StreamTimes } from "../../../catalog/stream/coverage.ts";
import { expiredTimes } from "../../../catalog/stream/holes.ts";
import { streamIn } from "../../../catalog/stream/read.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import type { AggregateStep } from "../../aggregate/step.ts";
import type { Step } from "../../step.ts";
import { planText } from "./plan-text.ts";
import { prune } from "./prune.ts";
import type { AffectedOptions } from "./reach.ts";
import { affectedBy } from "./reach.ts";
import { inputsOf, isStateless, processesOf, stepsOf, upstreamJobsOf } from "./tree.ts";

/**
 * The aggregates of a plan that save their records' partials as those expire: the ones with no window, whose input is
 * made row by row from streams. Nothing can later change what such a record has added. A plan with a `process` step has
 * none, since that step's replays have rules of their own for records that are gone.
 */
export const savingAggregatesOf = remembered((plan: Step): readonly AggregateStep[] =>
  processesOf(plan).length > 0 ? [] : stepsOf(plan).filter(canSave),
);

function canSave(step: Step): step is AggregateStep {
  if (step.kind !== "aggregate" || step.window.kind !== "all") return false;
  return isStateless(step.input) && upstreamJobsOf(step).length === 0;
}

/** The streams whose records one of a plan's steps needs, other than through an aggregate that saves them. */
export function unsavedStreamsOf(plan: Step, step: Step): StreamSpec[] {
  if (step.kind === "scan") return [step.stream];
  if (savingAggregatesOf(plan).some((each) => each === step)) return [];
  return inputsOf(step).flatMap((input) => unsavedStreamsOf(plan, input));
}

/**
 * Names what an aggregate saves, by the aggregate and the steps before it. Later steps, columns that it doesn't use, and
 * whether a value can be null are left out, since they don't change its partials.
 */
export const savedKeyOf = remembered((step: AggregateStep): string =>
  fingerprint(planText(prune(step)).replaceAll(/"nullable":(true|false)/g, "")),
);

export function savedBy({ saved }: Pick<JobEntry, "saved">, step: AggregateStep): SavedAggregate | undefined {
  return saved?.[savedKeyOf(step)];
}

/**
 * The option by which `affectedBy` passes over expired records that a plan's aggregates have saved. Below such an
 * aggregate, only the `others` count of the times that it was asked about.
 */
export function exceptSaved(
  snapshot: Snapshot,
  plan: Step,
  entry: Pick<JobEntry, "saved">,
  others: StreamTimes = () => [],
): AffectedOptions["timesBelow"] {
  if (!entry.saved) return undefined;
  return (step, times) => {
    const saving = savingAggregatesOf(plan).find((each) => each === step);
    const saved = saving && savedBy(entry, saving);
    if (!saved) return times;
    // The counts differ if any records have expired unsaved, as under a process that lacked the job's code.
    return (stream) => (saved.expired[stream] === streamIn(snapshot, stream).expired.accepted ? others : times)(stream);
  };
}

/** Whether records have expired that one of a plan's saving aggregates needs, and has not saved. */
export function lacksExpired(
  snapshot: Snapshot,
  plan: Step,
  entry: Pick<JobEntry, "saved">,
  step: AggregateStep,
): boolean {
  const options = { extents: [], timesBelow: exceptSaved(snapshot, plan, entry) };
  return affectedBy(step, expiredTimes(snapshot), options).length > 0;
}
