import { mapValues } from "../../base/schema/data-type.ts";
import { type Ranges, union } from "../../base/time/ranges.ts";
import type { Batch, Coverage, Rewrite, StreamEntry } from "../entries.ts";
import {
  byPartition,
  includesOffsets,
  isEmpty,
  type Offsets,
  offsetsOf,
  offsetsOverlap,
  subtractOffsets,
} from "../offsets.ts";
import type { Snapshot } from "../snapshot.ts";
import { batchesIn, streamIn } from "./read.ts";

// A coverage says exactly which records some results include. Comparing two gives the records that a refresh must
// take in: those at new offsets, and those that a rewrite has changed.

/** Event times, by the name of their stream. */
export type StreamTimes = (stream: string) => Ranges;

export const noCoverage: Coverage = { stamp: 0, streams: {} };

/** Every offset that has been read. */
export function offsetsRead(entry: StreamEntry): Offsets {
  const noted = offsetsOf(
    byPartition(entry.partitions).map(([lane, { start, end }]) => ({ lane, from: start, to: end })),
  );
  return subtractOffsets(noted, offsetsOf(entry.holes));
}

/** All that has been read of some streams. */
export function coverageOf(snapshot: Snapshot, streams: readonly { readonly name: string }[]): Coverage {
  const offsets = streams.map(({ name }) => [name, offsetsRead(streamIn(snapshot, name))]);
  return { stamp: snapshot.stamp, streams: Object.fromEntries(offsets) };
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
  const [early, late] = a.stamp <= b.stamp ? [a, b] : [b, a];
  const added = subtractOffsets(coveredOffsets(late, stream), coveredOffsets(early, stream));
  if (isEmpty(added)) return [];
  const floor = Object.hasOwn(early.streams, stream) ? early.stamp : 0;
  const isNew = (batch: Batch): boolean => batch.readTo > floor && offsetsOverlap(batch.offsets, added);
  return batchesIn(snapshot, stream).filter(isNew);
}

/** The event times whose records have been rewritten after a stamp. */
export function rewrittenSince(entry: StreamEntry, stamp: number): Ranges {
  return union(...entry.revisions.filter((rewrite) => rewrite.stamp > stamp).map((rewrite) => rewrite.times));
}

/** The event times at which a stream's records differ between two coverages. */
export function changedBetween(snapshot: Snapshot, stream: string, a: Coverage, b: Coverage): Ranges {
  const added = batchesBetween(snapshot, stream, a, b).flatMap((batch) => batch.times);
  if (a.stamp === b.stamp) return union(added);
  return union(added, rewrittenSince(streamIn(snapshot, stream), Math.min(a.stamp, b.stamp)));
}

/** The rewrites after a stamp in which some of a stream's rejects were decoded again and accepted. */
export function recoveriesSince(snapshot: Snapshot, stream: string, stamp: number): Rewrite[] {
  return streamIn(snapshot, stream).revisions.filter((rewrite) => rewrite.stamp > stamp && rewrite.recovered);
}

/** The event times of records that one coverage has and another lacks: those read since, and rejects now accepted. */
export function newRecordTimes(snapshot: Snapshot, stream: string, a: Coverage, b: Coverage): Ranges {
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
