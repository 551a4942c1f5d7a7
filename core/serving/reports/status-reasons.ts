import { formatInstant, timestampRange } from "../../base/time/instant.ts";
import {
  hull,
  intersect,
  overlaps,
  type Range,
  type Ranges,
  since,
  subtract,
  union,
  until,
} from "../../base/time/ranges.ts";
import type { StreamEntry } from "../../catalog/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { resultsSource } from "../../catalog/job/result-changes.ts";
import { hasDueTimers } from "../../catalog/job/timers.ts";
import { byPartition, countOffsets, offsetsOf, parsePartitionKey } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { missingHoles, missingTimes, unreadTimes } from "../../catalog/stream/holes.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import { unsavedReason } from "../../engine/expiry/unsaved-reason.ts";
import { timesNeedingExpired } from "../../engine/refresh/expiry-gaps.ts";
import type { Unsettled } from "../../engine/status.ts";
import { horizonsOf, openToAdjustments, resultsStatus } from "../../engine/status.ts";
import { affectedBy, reachOf } from "../../operators/common/analysis/reach.ts";
import { readsCurrentRowsOf, streamsOf, upstreamJobsOf } from "../../operators/common/analysis/tree.ts";
import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { Status } from "../../ports/sink.ts";
import { mirrorReason } from "./mirror-reasons.ts";

/** How many holes or partitions of one stream a reason names. */
const namedMax = 3;

/** One of a job's streams, as it bears on the range of results that is being explained. */
interface Input {
  readonly stream: StreamSpec;
  readonly entry: StreamEntry;
  /** Whether it is a table, and a step works on its current rows. */
  readonly readsCurrentRows: boolean;
  /** Whether the range depends on any of these times of the stream. */
  readonly isInReach: (times: Ranges) => boolean;
}

/** What holds a range back, and what would release it, in plain words. It follows the jobs that this one reads to the source. */
export function reasonFor(
  snapshot: Snapshot,
  job: JobPlan,
  status: Unsettled,
  range: Range,
  isRunning: boolean,
): string {
  if (job.plan.kind === "mirror") return mirrorReason(snapshot, job.plan, status, range);
  const entry = jobIn(snapshot, job);
  const reach = reachOf(job.plan, [range], entry.extents);
  const inherited = upstreamJobsOf(job.plan).flatMap((upstream) => {
    const [times] = hull(
      intersect(resultsStatus(snapshot, upstream)[status], reach.get(resultsSource(upstream.name)) ?? []),
    );
    const open = status === "provisional" ? openToAdjustments(snapshot, job.plan, upstream) : [];
    if (!times && overlaps(open, reach.get(resultsSource(upstream.name)) ?? []))
      return `It reads the adjustments of "${upstream.name}", and more can be booked there until that job has been sealed past it.`;
    if (!times) return [];
    return `It reads "${upstream.name}", which is ${status === "gap" ? "a gap" : status} there. ${reasonFor(snapshot, upstream, status, times, isRunning)}`;
  });
  if (inherited.length === 0) return ownReason(snapshot, job, status, range, isRunning);
  return [streamReasons(snapshot, job, status, range), ...inherited].join(" ").trim();
}

function streamReasons(snapshot: Snapshot, job: JobPlan, status: Status, range: Range): string {
  const jobEntry = jobIn(snapshot, job);
  const inputOf = (stream: StreamSpec): Input => ({
    stream,
    entry: streamIn(snapshot, stream.name),
    readsCurrentRows: readsCurrentRowsOf(job.plan, stream.name),
    isInReach: (times) => {
      const affected = affectedBy(job.plan, (name) => (name === stream.name ? times : []), jobEntry);
      return overlaps(affected, [range]);
    },
  });
  const reasons: Partial<Record<Status, (input: Input) => string[]>> = {
    gap: gapReasons,
    partial: partialReasons,
    provisional: provisionalReasons,
  };
  return streamsOf(job.plan)
    .flatMap((stream) => reasons[status]?.(inputOf(stream)) ?? [])
    .join(" ");
}

function ownReason(snapshot: Snapshot, job: JobPlan, status: Unsettled, range: Range, isRunning: boolean): string {
  const fromStreams = streamReasons(snapshot, job, status, range);
  const howToStart = isRunning
    ? ""
    : ' No run has this job. Unless one is about to take it over, start one with "continuum run".';

  switch (status) {
    case "gap":
      return fromStreams || expiryReason(snapshot, job, range);
    case "partial":
      return `${fromStreams}${howToStart}`;
    case "stale":
      if (hasDueTimers(jobIn(snapshot, job).state?.timers, horizonsOf(snapshot, job)))
        return `Timers are due that have not fired yet.${howToStart}`;
      return upstreamJobsOf(job.plan).length > 0
        ? `Its input has changed in ways that these results don't include yet.${howToStart}`
        : `Records have been read that these results don't include yet.${howToStart}`;
    case "outdated":
      return outdatedReason(snapshot, job, range);
    case "provisional":
      return fromStreams;
  }
}

function outdatedReason(snapshot: Snapshot, job: JobPlan, range: Range): string {
  const entry = jobIn(snapshot, job);
  const expired = union(until(entry.keptFrom), timesNeedingExpired(snapshot, job.plan, entry));
  const cause = "An earlier version of the job computed these results.";
  if (subtract([range], expired).length === 0)
    return `${cause} They can't be replaced, since they or their input have expired.`;
  const where = overlaps([range], expired) ? "the part of the range that has not expired" : "the range";
  return `${cause} To replace them, run "continuum rerun ${job.name}" over ${where}.`;
}

function gapReasons({ stream, entry, isInReach }: Input): string[] {
  if (!isInReach(missingTimes(entry))) return [];
  const holes = missingHoles(entry).filter((hole) => isInReach([hole.times]));
  const named = holes.slice(0, namedMax).map((hole) => {
    const { partition } = parsePartitionKey(hole.lane);
    return `offsets ${hole.from} to ${hole.to} of partition ${partition} were ${hole.kind}`;
  });
  const more = holes.length > namedMax ? `; and ${holes.length - namedMax} more` : "";
  const remedy = holes.some(({ kind }) => kind === "skipped")
    ? "A re-run of the range reads what was skipped."
    : `To go on without them, run "continuum catalog ${stream.name} --accept".`;
  return [`In "${stream.name}", ${named.join("; ")}${more}. ${remedy}`];
}

/** A gap that no hole explains comes from expiry, either of the results or of their input. */
function expiryReason(snapshot: Snapshot, job: JobPlan, range: Range): string {
  if (range.from < jobIn(snapshot, job).keptFrom) return 'These results have expired, as the job\'s "keep" asked.';
  const unsaved = unsavedReason(snapshot, job);
  if (unsaved) return unsaved;
  const how = upstreamJobsOf(job.plan).length > 0 ? 'expired, as "keep" asks' : "expired from the archive";
  return `Some of the input has ${how}, so these results can't be brought up to date.`;
}

function partialReasons({ stream, entry, isInReach }: Input): string[] {
  if (!isInReach(unreadTimes(entry))) return [];
  const blocked = byPartition(entry.partitions).flatMap(([key, { unreachable, stable, end }]) => {
    const partition = `Partition ${parsePartitionKey(key).partition} of "${stream.name}"`;
    if (unreachable) return [`${partition} can't be reached: ${unreachable.reason}`];
    return stable < end ? [`${partition} has an open transaction at offset ${stable}.`] : [];
  });
  const unread = countUnread(entry);

  const reasons: string[] = [];
  if (unread > 0) reasons.push(`${unread} offsets of "${stream.name}" are not read yet.`);
  reasons.push(...blocked.slice(0, namedMax));
  if (entry.upstream?.unread.length)
    reasons.push(entry.upstream.down ?? `The site of "${stream.name}" is still reading its own backlog.`);
  return reasons;
}

function provisionalReasons({ stream, entry, readsCurrentRows, isInReach }: Input): string[] {
  if (!isInReach(since(entry.frontier))) return [];
  if (readsCurrentRows) return [`Any row of table "${stream.name}" may yet be updated or deleted.`];
  const movesWhen = {
    events: "newer records arrive",
    clock: "time passes",
    manual: `you run "continuum advance ${stream.name}"`,
  }[stream.progress];
  const frontier = instantOrNull(entry.frontier);
  const progress = frontier ? `is complete only up to ${frontier}` : "has no frontier yet";
  return [`"${stream.name}" ${progress}; that moves when ${movesWhen}.`];
}

export function countUnread({ holes }: StreamEntry): number {
  return countOffsets(offsetsOf(holes.filter(({ kind }) => kind === "unread")));
}

/** Null for a time that has not been set yet, which the catalog stores as the start of time. */
export function instantOrNull(ms: number): string | null {
  return ms <= timestampRange.from ? null : formatInstant(ms);
}
