import type { Ranges } from "../../base/time/ranges.ts";
import { allTime, contains, intersect, overlaps, since, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage, JobEntry } from "../../catalog/job/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { sealedTimes, sealedTo } from "../../catalog/job/seal.ts";
import { isNeverComputed } from "../../catalog/job/slices.ts";
import { isFenced } from "../../catalog/leases.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { coverageIncludes, offsetsRead } from "../../catalog/stream/coverage.ts";
import type { StreamEntry } from "../../catalog/stream/entries.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import { needingVanished, stalenessOf } from "../../engine/staleness.ts";
import { currentCoverage } from "../../engine/status.ts";
import { outputCellAt } from "../../operators/common/analysis/output-windows.ts";
import { allStreamsOf, processesOf, streamsOf } from "../../operators/common/analysis/tree.ts";
import type { Host } from "../../ports/host.ts";
import { readableHoles } from "../../storage/source/plan-reads.ts";

/** How a job's output times stand towards its ticks. No time is in two of these. */
export interface FollowedTimes {
  /** The ticks keep these times' rows up to date. */
  readonly followed: Ranges;
  /**
   * These are up to date, but ticks can't change them: they are sealed, their input has expired, or an earlier version or
   * earlier calls made them.
   */
  readonly quiet: Ranges;
}

export const noTimes: FollowedTimes = { followed: [], quiet: [] };

/** The times that are left to refreshes. */
export function timesBehind({ followed, quiet }: FollowedTimes): Ranges {
  return subtract([allTime], union(followed, quiet));
}

export function withoutTimes({ followed, quiet }: FollowedTimes, lost: Ranges): FollowedTimes {
  return { followed: subtract(followed, lost), quiet: subtract(quiet, lost) };
}

/** Adds the times whose published results are exactly what operators at a coverage would give. */
export function withTimesInStep(
  known: FollowedTimes,
  snapshot: Snapshot,
  job: JobSpec,
  coverage: Coverage,
  fenced: Ranges,
): FollowedTimes {
  const entry = jobIn(snapshot, job);
  const inStep = stalenessOf(snapshot, job.plan, entry, coverage).map(({ slice, stale, passedOver }) =>
    slice.coverage && coverageIncludes(snapshot, coverage, slice.coverage)
      ? subtract([slice], union(stale, passedOver))
      : [],
  );
  const regained = subtract(intersect(timesBehind(known), union(...inStep)), fenced);
  const all = union(known.followed, known.quiet, regained);
  const followed = subtract(all, unchangeableTimes(snapshot, job, entry));
  return { followed, quiet: subtract(all, followed) };
}

/** Whether the catalog says of any results at some times that they lack records which a coverage has. */
export function hasOlderCoverage(snapshot: Snapshot, { slices }: JobEntry, times: Ranges, coverage: Coverage): boolean {
  return slices.some(
    (slice) => slice.coverage && overlaps([slice], times) && !coverageIncludes(snapshot, slice.coverage, coverage),
  );
}

export function unchangeableTimes(snapshot: Snapshot, job: JobSpec, entry: JobEntry): Ranges {
  const outdated = entry.slices.filter((slice) => slice.version !== job.version && !isNeverComputed(slice));
  // Results that have passed `keep` have no rows to get wrong.
  return intersect(
    union(outdated, sealedTimes(entry), needingVanished(snapshot, job.plan, entry), entry.fromEarlierCalls ?? []),
    since(entry.keptFrom),
  );
}

/** The times that a re-run is about to replace, or that are about to be sealed. */
export function fencedTimes(entry: JobEntry, host: Host, now: number): Ranges {
  return isFenced(entry, host, now) ? (entry.fence?.times ?? [allTime]) : [];
}

/** Ticks are of use only while they follow the window that the newest records fall in, or else the first that isn't sealed. */
export function followsHead({ followed, quiet }: FollowedTimes, snapshot: Snapshot, job: JobSpec): boolean {
  const { plan } = job;
  const newest = Math.max(allTime.from, ...allStreamsOf(plan).map(({ name }) => streamIn(snapshot, name).newest));
  const entry = jobIn(snapshot, job);
  const head = Math.max(outputCellAt(plan, newest).from, sealedTo(entry));
  // Rows from earlier calls need only the one refresh that their next record brings.
  return contains(followed, head) || (contains(quiet, head) && contains(entry.fromEarlierCalls ?? [], head));
}

/**
 * The coverage from which a job's ticks can go on, if there is one. A `process` step's state is one for all times, so its
 * job can't leave any that has work to a refresh, and would gain nothing beside a backlog.
 */
export function coverageToTickFrom(snapshot: Snapshot, job: JobSpec): Coverage | undefined {
  const entry = jobIn(snapshot, job);
  if (entry.version !== job.version) return undefined;
  if (processesOf(job.plan).length === 0) {
    const coverages = entry.slices.flatMap(({ coverage }) => coverage ?? []);
    return coverages.toSorted((a, b) => a.stamp - b.stamp).at(-1);
  }
  const { state } = entry;
  if (state?.version !== job.version || streamsOf(job.plan).some(({ name }) => hasBacklog(streamIn(snapshot, name))))
    return undefined;
  const hasWork = stalenessOf(snapshot, job.plan, entry, state.coverage).some(
    ({ stale, frozen }) => subtract(stale, frozen).length > 0,
  );
  return hasWork ? undefined : state.coverage;
}

/**
 * What a job includes once it has taken in a tick. A tick that writes nothing leaves its stamp to the next commit, whose
 * records would then pass for included. So unless the tick adds to the job's sources, this has the stamp from before it.
 */
export function coverageOfTick(before: Snapshot, tick: Snapshot, job: JobSpec): Coverage {
  const earlier = currentCoverage(before, job);
  const later = currentCoverage(tick, job);
  return coverageIncludes(tick, earlier, later) ? earlier : later;
}

function hasBacklog(entry: StreamEntry): boolean {
  const read = offsetsRead(entry);
  return readableHoles(entry).some(({ lane, to }) => (read[lane]?.at(-1)?.to ?? 0) > to);
}
