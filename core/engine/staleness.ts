import { intersect, type Ranges, since, subtract, union } from "../base/time/ranges.ts";
import type { Coverage, JobEntry, Slice } from "../catalog/job/entries.ts";
import { isNeverComputed } from "../catalog/job/slices.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { changedBetween, newRecordTimes, rewrittenSince, type StreamTimes } from "../catalog/stream/coverage.ts";
import { vanishedTimes } from "../catalog/stream/holes.ts";
import { streamIn } from "../catalog/stream/read.ts";
import { affectedBy } from "../operators/common/analysis/reach.ts";
import type { Step } from "../operators/step.ts";

/** Which of a slice's results are behind the records that have been read. */
export interface Staleness {
  readonly slice: Slice;
  /** Its times whose results don't include all that has been read. */
  readonly stale: Ranges;
  /** The times whose results include records that have since been rewritten, so changes can't be applied to them. */
  readonly rewritten: Ranges;
  /** The stale times whose results include input that is gone. They are left as they are, or they would lose it. */
  readonly frozen: Ranges;
}

/** How each of a job's slices stands against a coverage, from the catalog alone. */
export function stalenessOf(snapshot: Snapshot, plan: Step, entry: JobEntry, now: Coverage): Staleness[] {
  return entry.slices.map((slice) => stalenessOfSlice(snapshot, plan, entry, slice, now));
}

function stalenessOfSlice(snapshot: Snapshot, plan: Step, entry: JobEntry, slice: Slice, now: Coverage): Staleness {
  const { coverage } = slice;
  const kept = intersect([slice], since(entry.keptFrom));
  const affected = (records: StreamTimes): Ranges =>
    intersect(kept, affectedBy(plan, records, { extents: entry.extents }));

  // A change of a stream's columns is new code too, so only new records make an earlier version's results stale.
  const changedRecords = slice.version === entry.version ? changedBetween : newRecordTimes;
  // A slice with no coverage has been invalidated, and all of it must be computed from nothing.
  const stale = coverage ? affected((stream) => changedRecords(snapshot, stream, coverage, now)) : kept;
  if (stale.length === 0 || isNeverComputed(slice)) return { slice, stale, rewritten: [], frozen: [] };

  const rewritten = coverage ? affected((stream) => rewrittenSince(streamIn(snapshot, stream), coverage.stamp)) : kept;
  return { slice, stale, rewritten, frozen: frozenTimes(snapshot, plan, entry, slice, stale) };
}

/** Times that are a gap already are not frozen, since their results are known to lack records. */
function frozenTimes(snapshot: Snapshot, plan: Step, entry: JobEntry, { coverage }: Slice, stale: Ranges): Ranges {
  const vanished: StreamTimes = (stream) => vanishedTimes(snapshot, stream, coverage?.stamp);
  const needingVanished = affectedBy(plan, vanished, { extents: entry.extents, savedState: true });
  return subtract(intersect(stale, union(needingVanished, entry.lacking ?? [])), entry.gaps);
}
