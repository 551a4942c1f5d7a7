import { allTime, contains, hull, intersect, type Ranges, since, subtract, union, until } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import type { JobEntry } from "../catalog/entries.ts";
import type { Extents } from "../catalog/job/extents.ts";
import { addExtents } from "../catalog/job/extents.ts";
import { jobIn } from "../catalog/job/read.ts";
import { isNeverComputed } from "../catalog/job/slices.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { coverageOf } from "../catalog/stream/coverage.ts";
import { expiredTimes, missingTimes, unreadTimes } from "../catalog/stream/holes.ts";
import { bucketsIn, streamIn } from "../catalog/stream/read.ts";
import { wholeWindows } from "../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../operators/common/analysis/reach.ts";
import { streamsOf } from "../operators/common/analysis/tree.ts";
import type { Step } from "../operators/step.ts";
import type { Status } from "../ports/sink.ts";
import { inRanges, quote } from "../sql/text.ts";
import { stalenessOf } from "./staleness.ts";

/** In order: a range has the first that applies. */
export const statuses = ["gap", "partial", "stale", "outdated", "provisional", "complete"] as const;

/** Every instant is under exactly one status. */
export type StatusMap = Readonly<Record<Status, Ranges>>;

/** What holes and frontiers alone say of a step's rows. The three can overlap. */
export function inputStatus(
  snapshot: Snapshot,
  step: Step,
  extents: Extents,
): Pick<StatusMap, "gap" | "partial" | "provisional"> {
  const affected = (times: (entry: ReturnType<typeof streamIn>) => Ranges): Ranges =>
    affectedBy(step, (stream) => times(streamIn(snapshot, stream)), { extents });
  return {
    gap: affected(missingTimes),
    partial: affected(unreadTimes),
    provisional: affected(({ frontier }) => since(frontier)),
  };
}

/** Gives each instant the first status that applies to it, or `complete` if none does. */
export function firstApplying(applying: Omit<StatusMap, "complete">): StatusMap {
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
  return firstApplying({ ...input, gap: union(input.gap, expired), stale: [], outdated: [] });
}

/**
 * The status of a job's results at every time. It is never stored, but worked out from the catalog when asked for. Rows
 * that are shown before their commit need the `uncommitted` extents of their sessions.
 */
export function jobStatus(
  snapshot: Snapshot,
  job: Pick<JobSpec, "name" | "version" | "plan">,
  uncommitted: Extents = [],
): StatusMap {
  const entry = jobIn(snapshot, job);
  const input = inputStatus(snapshot, job.plan, addExtents(entry.extents, uncommitted));
  const slices = stalenessOf(snapshot, job.plan, entry, coverageOf(snapshot, streamsOf(job.plan)));
  // If this code has never run, all published results are outdated. If it has, they are compared with the current
  // version.
  const version = entry.versions.includes(job.version) ? entry.version : job.version;
  const outdated = entry.slices.filter((slice) => slice.version !== version && !isNeverComputed(slice));
  return firstApplying({
    ...input,
    gap: union(input.gap, entry.gaps, until(entry.keptFrom), ...slices.map(({ frozen }) => frozen)),
    stale: union(...slices.map(({ stale }) => stale)),
    outdated: union(outdated),
  });
}

/** The output times that a plan's records reach, in whole windows: what "everything" means for its status. */
export function extentOf(snapshot: Snapshot, plan: Step, entry: Pick<JobEntry, "extents" | "keptFrom">): Ranges {
  const times = (stream: string): Ranges =>
    hull(union(bucketsIn(snapshot, stream), streamIn(snapshot, stream).expired.times));
  const recordTimes = hull(union(...streamsOf(plan).map(({ name }) => times(name))));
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
