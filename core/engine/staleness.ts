import { intersect, type Ranges, since, subtract, union, until } from "../base/time/ranges.ts";
import type { Coverage, JobEntry, Slice } from "../catalog/job/entries.ts";
import { jobOfSource } from "../catalog/job/result-changes.ts";
import { isBehindSaved } from "../catalog/job/saved-aggregates.ts";
import { isNeverComputed } from "../catalog/job/slices.ts";
import { type TimerTimes, timersSince } from "../catalog/job/timers.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { changedBetween, newRecordTimes, rewrittenSince, type StreamTimes } from "../catalog/stream/coverage.ts";
import { expiredHistory, lostTimes, vanishedTimes } from "../catalog/stream/holes.ts";
import { type AffectedOptions, affectedBy } from "../operators/common/analysis/reach.ts";
import { exceptSaved } from "../operators/common/analysis/saved-aggregates.ts";
import { upstreamJobsOf } from "../operators/common/analysis/tree.ts";
import type { Step } from "../operators/step.ts";

/** Which of a slice's results are behind the records that have been read. */
export interface Staleness {
  readonly slice: Slice;
  /** Its times whose results don't include all that has been read, or a timer that is due. */
  readonly stale: Ranges;
  /** The times whose results include records that have since been rewritten, so changes can't be applied to them. */
  readonly rewritten: Ranges;
  /** The stale times whose results include input that is gone. They are left as they are, or they would lose it. */
  readonly frozen: Ranges;
  /** For a job that others read: the times past its `keep` that new records would have changed. Those jobs lack them. */
  readonly passedOver: Ranges;
}

/** How each of a job's slices stands against a coverage, from the catalog alone. */
export function stalenessOf(snapshot: Snapshot, plan: Step, entry: JobEntry, now: Coverage): Staleness[] {
  return entry.slices.map((slice) => stalenessOfSlice(snapshot, plan, entry, slice, now));
}

function stalenessOfSlice(snapshot: Snapshot, plan: Step, entry: JobEntry, slice: Slice, now: Coverage): Staleness {
  const { coverage } = slice;
  const kept = intersect([slice], since(entry.keptFrom));
  const affected = (records: StreamTimes, timers?: TimerTimes): Ranges =>
    intersect(kept, affectedBy(plan, records, { extents: entry.extents, timers }));

  // A change of a stream's columns is new code too, so only new records make an earlier version's results stale.
  const changedIn = (source: string): typeof changedBetween =>
    slice.version === entry.version || jobOfSource(source) !== undefined ? changedBetween : newRecordTimes;
  // A slice with no coverage has been invalidated, and all of it must be computed from nothing. So must one that was
  // published too late for the expiry of records that it lacks to invalidate it.
  const isKnown = coverage !== null && !isBehindSaved(entry, coverage);
  const stale = isKnown
    ? affected((stream) => changedIn(stream)(snapshot, stream, coverage, now), timersSince(entry, coverage, now))
    : kept;
  const passedOver = passedOverTimes(snapshot, plan, entry, slice, now);
  // Another job's rows reach a refresh only in bulk, even the first of them.
  const isPlain = isNeverComputed(slice) && upstreamJobsOf(plan).length === 0;
  if (stale.length === 0 || isPlain) return { slice, stale, rewritten: [], frozen: [], passedOver };

  const rewritten = isKnown ? affected((stream) => rewrittenSince(snapshot, stream, coverage)) : kept;
  const frozen = isNeverComputed(slice) ? [] : frozenTimes(snapshot, plan, entry, slice, stale);
  return { slice, stale, rewritten, frozen, passedOver };
}

function passedOverTimes(snapshot: Snapshot, plan: Step, entry: JobEntry, slice: Slice, now: Coverage): Ranges {
  const { coverage } = slice;
  const expired = intersect([slice], until(entry.keptFrom));
  if (!entry.changes || !coverage || expired.length === 0) return [];
  const options = { extents: entry.extents, timers: timersSince(entry, coverage, now) };
  return intersect(
    expired,
    affectedBy(plan, (source) => newRecordTimes(snapshot, source, coverage, now), options),
  );
}

/** Times that are a gap already are not frozen, since their results are known to lack records. */
function frozenTimes(snapshot: Snapshot, plan: Step, entry: JobEntry, { coverage }: Slice, stale: Ranges): Ranges {
  return subtract(intersect(stale, needingVanished(snapshot, plan, entry, coverage?.stamp)), entry.gaps);
}

/** The output times that can't be brought up to date, since results made at `stamp` include input that is gone. */
export function needingVanished(snapshot: Snapshot, plan: Step, entry: JobEntry, stamp?: number): Ranges {
  const options = { extents: entry.extents, savedState: true, history: expiredHistory(snapshot) };
  return union(affectedByVanished(snapshot, plan, entry, options, stamp), entry.lacking ?? []);
}

/** The output times that depend on records which were lost, or which expired with no aggregate saving them. */
export function affectedByVanished(
  snapshot: Snapshot,
  plan: Step,
  entry: JobEntry,
  options: AffectedOptions,
  stamp?: number,
): Ranges {
  const timesBelow = exceptSaved(snapshot, plan, entry, (source) => lostTimes(snapshot, source, stamp));
  return affectedBy(plan, (source) => vanishedTimes(snapshot, source, stamp), { ...options, timesBelow });
}
