import { allTime, contains, hull, intersect, type Ranges, since, subtract, union, until } from "../base/time/ranges.ts";
import type { JobEntry, StreamEntry } from "../catalog/entries.ts";
import type { Extents } from "../catalog/job/extents.ts";
import { addExtents } from "../catalog/job/extents.ts";
import { mirrorIn, mirrorStatus } from "../catalog/job/mirror.ts";
import { jobIn } from "../catalog/job/read.ts";
import { resultsSource } from "../catalog/job/result-changes.ts";
import { isNeverComputed } from "../catalog/job/slices.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { coverageOf } from "../catalog/stream/coverage.ts";
import { expiredTimes, missingTimes, unreadTimes } from "../catalog/stream/holes.ts";
import { bucketsIn, streamIn } from "../catalog/stream/read.ts";
import { wholeWindows } from "../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../operators/common/analysis/reach.ts";
import { sourcesOf, streamsOf, upstreamJobsOf } from "../operators/common/analysis/tree.ts";
import type { JobPlan } from "../operators/common/evaluation/evaluation.ts";
import type { Step } from "../operators/step.ts";
import type { Status } from "../ports/sink.ts";
import { inRanges, quote } from "../sql/text.ts";
import { stalenessOf } from "./staleness.ts";

/** In order: a range has the first that applies. */
export const statuses = ["gap", "partial", "stale", "outdated", "provisional", "complete"] as const;

/** Every instant is under exactly one status. */
export type StatusMap = Readonly<Record<Status, Ranges>>;

/** The times to which each status applies. They can overlap. */
export type ApplyingStatuses = Omit<StatusMap, "complete">;

/** What its sources alone say of a step's rows: streams by their holes and frontiers, and jobs by their own status. */
export function inputStatus(snapshot: Snapshot, step: Step, extents: Extents): ApplyingStatuses {
  if (step.kind === "mirror") return mirrorStatus(snapshot, step.jobName);
  const bySource = new Map<string, ApplyingStatuses>([
    ...streamsOf(step).map(({ name }) => [name, recordsStatus(streamIn(snapshot, name))] as const),
    ...upstreamJobsOf(step).map((job) => [resultsSource(job.name), resultsStatus(snapshot, job)] as const),
  ]);
  const affected = (status: keyof ApplyingStatuses): Ranges =>
    [...bySource.values()].some((each) => each[status].length > 0)
      ? affectedBy(step, (source) => bySource.get(source)?.[status] ?? [], { extents })
      : [];
  return {
    gap: affected("gap"),
    partial: affected("partial"),
    stale: affected("stale"),
    outdated: affected("outdated"),
    provisional: affected("provisional"),
  };
}

function recordsStatus(entry: StreamEntry): ApplyingStatuses {
  const provisional = since(entry.frontier);
  return { gap: missingTimes(entry), partial: unreadTimes(entry), stale: [], outdated: [], provisional };
}

/**
 * What a job's status hands on to the jobs that read it. That its old rows have expired is no part of this, since those
 * jobs keep what they made of them.
 */
export function resultsStatus(snapshot: Snapshot, job: JobPlan, uncommitted: Extents = []): ApplyingStatuses {
  const entry = jobIn(snapshot, job);
  const input = inputStatus(snapshot, job.plan, addExtents(entry.extents, uncommitted));
  const slices = stalenessOf(snapshot, job.plan, entry, coverageOf(snapshot, sourcesOf(job.plan)));
  // If this code has never run, all published results are outdated. If it has, they are compared with the current
  // version.
  const version = entry.versions.includes(job.version) ? entry.version : job.version;
  const outdated = entry.slices.filter((slice) => slice.version !== version && !isNeverComputed(slice));
  return {
    ...input,
    gap: union(input.gap, entry.gaps, ...slices.map(({ frozen }) => frozen)),
    stale: union(input.stale, ...slices.flatMap(({ stale, passedOver }) => [stale, passedOver])),
    outdated: keptOrRead(snapshot, job, union(input.outdated, outdated)),
  };
}

/** Of some times, those whose results a job keeps, and those whose expired results live on in the jobs that read it. */
function keptOrRead(snapshot: Snapshot, job: JobPlan, times: Ranges): Ranges {
  const { changes, extents, keptFrom } = jobIn(snapshot, job);
  const kept = intersect(times, since(keptFrom));
  if (!changes || (times[0]?.from ?? keptFrom) >= keptFrom) return kept;
  return union(kept, intersect(times, extentOf(snapshot, job.plan, { extents, keptFrom: allTime.from })));
}

/** Gives each instant the first status that applies to it, or `complete` if none does. */
export function firstApplying(applying: ApplyingStatuses): StatusMap {
  let rest: Ranges = [allTime];
  const map = statuses.map((status) => {
    const ranges = status === "complete" ? rest : intersect(rest, applying[status]);
    rest = subtract(rest, ranges);
    return [status, ranges];
  });
  return Object.fromEntries(map);
}

export function streamStatus(snapshot: Snapshot, scan: Step): StatusMap {
  const input = inputStatus(snapshot, scan, []);
  const expired = affectedBy(scan, expiredTimes(snapshot), { extents: [] });
  return firstApplying({ ...input, gap: union(input.gap, expired) });
}

/**
 * The status of a job's results at every time. It is never stored, but worked out from the catalog when asked for. Rows
 * that are shown before their commit need the `uncommitted` extents of their sessions.
 */
export function jobStatus(snapshot: Snapshot, job: JobPlan, uncommitted: Extents = []): StatusMap {
  const applying = resultsStatus(snapshot, job, uncommitted);
  return firstApplying({ ...applying, gap: union(applying.gap, until(jobIn(snapshot, job).keptFrom)) });
}

/** The output times that a plan's records reach, in whole windows: what "everything" means for its status. */
export function extentOf(snapshot: Snapshot, plan: Step, entry: Pick<JobEntry, "extents" | "keptFrom">): Ranges {
  if (plan.kind === "mirror") return mirrorIn(snapshot, plan.jobName).extent;
  const times = (source: string): Ranges => {
    const job = upstreamJobsOf(plan).find(({ name }) => resultsSource(name) === source);
    if (job) return extentOf(snapshot, job.plan, { extents: jobIn(snapshot, job).extents, keptFrom: allTime.from });
    return hull(
      union(
        bucketsIn(snapshot, source).filter(({ rows }) => rows > 0),
        streamIn(snapshot, source).expired.times,
      ),
    );
  };
  const recordTimes = hull(union(...sourcesOf(plan).map(times)));
  const newest = wholeWindows(plan, recordTimes).at(-1)?.to ?? allTime.from;
  return intersect(hull(affectedBy(plan, times, entry)), union([{ from: entry.keptFrom, to: newest }]));
}

/** A SQL expression for a row's `_status`. */
export function statusSql(map: StatusMap): string {
  const cases = statuses
    .filter((status) => map[status].length > 0)
    .map((status) => `WHEN ${inRanges("_time", map[status])} THEN ${quote(status)}`);
  return `CASE ${cases.join(" ")} END`;
}

/** The same, for a row in memory. */
export function statusAt(map: StatusMap, time: number): Status {
  return statuses.find((status) => contains(map[status], time)) ?? "complete";
}
