import { allTime, since } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { ReplayPlan } from "../../catalog/cluster/entries.ts";
import type { Coverage, JobEntry, ProcessState } from "../../catalog/entries.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { StreamTimes } from "../../catalog/stream/coverage.ts";
import { changedBetween, rewrittenSince } from "../../catalog/stream/coverage.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import type { Step } from "../../operators/step.ts";

/**
 * Decides how much of a job's `process` steps to run again. New code starts from the first record, since it can't use
 * old code's state. If records that the calls include have been rewritten, every key is replayed from the first call
 * that can change. Otherwise only the keys with new records are.
 */
export function planReplay(
  snapshot: Snapshot,
  job: JobSpec,
  { state, inherited, extents }: JobEntry,
  coverage: Coverage,
): ReplayPlan {
  if (state?.version !== job.version) return { since: allTime.from, saved: inherited };
  const rewritten: StreamTimes = (stream) => rewrittenSince(snapshot, stream, state.coverage);
  if (earliestCall(job.plan, rewritten, extents) === Infinity) return { from: state.coverage };
  const changed: StreamTimes = (stream) => changedBetween(snapshot, stream, state.coverage, coverage);
  return { since: earliestCall(job.plan, changed, extents, state.timers), saved: state.coverage };
}

/**
 * The time of the first call of a `process` step that records at some times can change, or Infinity. With `marks`, a pending
 * timer counts too, since a replay of all keys from any later time would have to call it.
 */
export function earliestCall(
  plan: Step,
  times: StreamTimes,
  extents: Extents,
  marks: ProcessState["timers"] = {},
): number {
  const pending = new Map(Object.entries(marks).map(([step, { next }]) => [step, since(next)]));
  const options = { extents, timers: (step: string) => pending.get(step) ?? [] };
  return Math.min(...processesOf(plan).map((step) => affectedBy(step, times, options)[0]?.from ?? Infinity));
}
