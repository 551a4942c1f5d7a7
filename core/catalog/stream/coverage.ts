import { mapValues } from "../../base/schema/data-type.ts";
import { allTime, type Ranges, union } from "../../base/time/ranges.ts";
import type { Batch, ChangedTimes, Coverage, Rewrite, StreamEntry } from "../entries.ts";
import { countResultChanges, jobOfSource, resultChangesIn } from "../job/result-changes.ts";
import {
  byPartition,
  countOffsets,
  includesOffsets,
  isEmpty,
  type Offsets,
  offsetsOf,
  offsetsOverlap,
  type PartitionKey,
  subtractOffsets,
} from "../offsets.ts";
import type { Snapshot } from "../snapshot.ts";
import { batchesIn, streamIn } from "./read.ts";

// A coverage says exactly which records some results include. Comparing two gives the records that a refresh must
// take in: those at new offsets, and those that a rewrite has changed.

/** Event times, by the name of their source: a stream, or the results of a job. */
export type StreamTimes = (stream: string) => Ranges;

export const noCoverage: Coverage = { stamp: 0, streams: {} };

/** Every offset that has been read. */
export function offsetsRead(entry: StreamEntry): Offsets {
  const noted = offsetsOf(
    byPartition(entry.partitions).map(([lane, { start, end }]) => ({ lane, from: start, to: end })),
  );
  return subtractOffsets(noted, offsetsOf(entry.holes));
}

/** A job's changes are numbered in one series, which a coverage keeps as if it were a partition. */
const changeSeries: PartitionKey = "0/0";

/** All that has been read of some streams, and all that some jobs have published. */
export function coverageOf(snapshot: Snapshot, sources: readonly string[]): Coverage {
  const streams: [string, Offsets][] = [];
  for (const source of sources) {
    const job = jobOfSource(source);
    const count = job === undefined ? undefined : countResultChanges(snapshot, job);
    if (job === undefined) streams.push([source, offsetsRead(streamIn(snapshot, source))]);
    else if (count !== undefined) streams.push([source, offsetsOf([{ lane: changeSeries, from: 0, to: count }])]);
  }
  return { stamp: snapshot.stamp, streams: Object.fromEntries(streams) };
}

/** How many of a job's changes a coverage includes. Undefined if it has none of that job's rows. */
export function coveredChanges(coverage: Coverage, source: string): number | undefined {
  return Object.hasOwn(coverage.streams, source) ? countOffsets(coveredOffsets(coverage, source)) : undefined;
}

/** When a job's rows have changed since a coverage, up to a later one or to the snapshot. Undefined for a stream. */
export function resultsChanged(
  snapshot: Snapshot,
  source: string,
  early: Coverage,
  late?: Coverage,
): ChangedTimes | undefined {
  const job = jobOfSource(source);
  if (job === undefined) return undefined;
  const from = coveredChanges(early, source);
  if (from === undefined) {
    const times = early.stamp === late?.stamp ? [] : [allTime];
    return { times, byRecords: times };
  }
  const changes = resultChangesIn(snapshot, job, { from, to: (late && coveredChanges(late, source)) ?? Infinity });
  return {
    times: union(...changes.map(({ times }) => times)),
    byRecords: union(...changes.map(({ byRecords }) => byRecords)),
    byErasure: union(...changes.map(({ byErasure = [] }) => byErasure)),
  };
}

function inOrder(a: Coverage, b: Coverage): [early: Coverage, late: Coverage] {
  return a.stamp <= b.stamp ? [a, b] : [b, a];
}

export function coveredOffsets(coverage: Coverage, stream: string): Offsets {
  return (Object.hasOwn(coverage.streams, stream) && coverage.streams[stream]) || {};
}

/** Whether results at one coverage have all that those at another do. */
export function coverageIncludes(snapshot: Snapshot, coverage: Coverage, other: Coverage): boolean {
  const isMissed = ({ stamp }: Rewrite): boolean => stamp > coverage.stamp && stamp <= other.stamp;
  return Object.keys(other.streams).every(
    (stream) =>
      includesOffsets(coveredOffsets(coverage, stream), coveredOffsets(other, stream)) &&
      !streamIn(snapshot, stream).revisions.some(isMissed),
  );
}

/** The batches that hold records which the later of two coverages includes and the earlier doesn't. */
export function batchesBetween(snapshot: Snapshot, stream: string, a: Coverage, b: Coverage): Batch[] {
  const [early, late] = inOrder(a, b);
  const added = subtractOffsets(coveredOffsets(late, stream), coveredOffsets(early, stream));
  if (isEmpty(added)) return [];
  const floor = Object.hasOwn(early.streams, stream) ? early.stamp : 0;
  const isNew = (batch: Batch): boolean => batch.readTo > floor && offsetsOverlap(batch.offsets, added);
  return batchesIn(snapshot, stream).filter(isNew);
}

/**
 * The event times at which a source no longer has the rows that a coverage includes, so that results can only be computed
 * anew there. A job keeps no row that it has replaced, so each of its changes is such a rewrite.
 */
export function rewrittenSince(snapshot: Snapshot, source: string, coverage: Coverage): Ranges {
  const rewrites = streamIn(snapshot, source).revisions.filter(({ stamp }) => stamp > coverage.stamp);
  return resultsChanged(snapshot, source, coverage)?.times ?? union(...rewrites.map(({ times }) => times));
}

/** The event times at which a stream's records differ between two coverages. */
export function changedBetween(snapshot: Snapshot, stream: string, a: Coverage, b: Coverage): Ranges {
  const [early, late] = inOrder(a, b);
  const results = resultsChanged(snapshot, stream, early, late);
  if (results) return results.times;
  const added = batchesBetween(snapshot, stream, a, b).flatMap((batch) => batch.times);
  return a.stamp === b.stamp ? union(added) : union(added, rewrittenSince(snapshot, stream, early));
}

/** The rewrites after a stamp in which some of a stream's rejects were decoded again and accepted. */
export function recoveriesSince(snapshot: Snapshot, stream: string, stamp: number): Rewrite[] {
  return streamIn(snapshot, stream).revisions.filter((rewrite) => rewrite.stamp > stamp && rewrite.recovered);
}

/** The event times of records that one coverage has and another lacks: those read since, and rejects now accepted. */
export function newRecordTimes(snapshot: Snapshot, stream: string, a: Coverage, b: Coverage): Ranges {
  const results = resultsChanged(snapshot, stream, ...inOrder(a, b));
  if (results) return results.byRecords;
  const read = batchesBetween(snapshot, stream, a, b).flatMap((batch) => batch.times);
  const recoveries = a.stamp === b.stamp ? [] : recoveriesSince(snapshot, stream, Math.min(a.stamp, b.stamp));
  return union(read, ...recoveries.map(({ times }) => times));
}

/** Only the records that a later coverage has and an earlier one lacks. */
export function coverageBetween(earlier: Coverage, later: Coverage): Coverage {
  const added = mapValues(later.streams, (offsets, stream) =>
    subtractOffsets(offsets, coveredOffsets(earlier, stream)),
  );
  return { stamp: later.stamp, streams: added };
}
