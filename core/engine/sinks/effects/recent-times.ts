import { allTime, contains, type Ranges, since, union } from "../../../base/time/ranges.ts";
import { jobIn } from "../../../catalog/job/read.ts";
import { resultsSource } from "../../../catalog/job/result-changes.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import { coversAllTime, wholeWindows } from "../../../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../../../operators/common/analysis/reach.ts";
import { streamsOf, upstreamJobsOf } from "../../../operators/common/analysis/tree.ts";
import type { JobPlan } from "../../../operators/common/evaluation/evaluation.ts";
import type { EffectRules } from "../../../ports/effect.ts";

/** The times of the rows that are not too old for a first call. */
export function recentTimes(snapshot: Snapshot, job: JobPlan, { skipOlderThanMs }: EffectRules, now: number): Ranges {
  return skipOlderThanMs === undefined ? [allTime] : openAt(snapshot, job, now - skipOlderThanMs);
}

/**
 * The times of the rows that could not have been complete at some instant. So the age of a daily total counts from the
 * end of its day, and that of an unpaid order from its deadline, each with the stream's lateness.
 */
function openAt(snapshot: Snapshot, job: JobPlan, instant: number): Ranges {
  const { plan } = job;
  const open = new Map<string, Ranges>([
    ...streamsOf(plan).map(({ name, latenessMs }) => [name, since(instant - latenessMs)] as const),
    ...upstreamJobsOf(plan).map((each) => [resultsSource(each.name), openAt(snapshot, each, instant)] as const),
  ]);
  const { extents } = jobIn(snapshot, job);
  const affected = affectedBy(plan, (source) => open.get(source) ?? [], { extents });
  if (!contains(affected, allTime.from + 1) || coversAllTime(plan)) return affected;
  // A table's current rows are never complete, since any version may replace them. They go by their own times.
  return wholeWindows(plan, union(...open.values()));
}
