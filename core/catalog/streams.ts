import { type Bucket, coarsen } from "../time/buckets.ts";
import { allTime, type Ranges, subtract, union } from "../time/ranges.ts";
import type { Batch, Counts, Coverage, Hole, Source, StreamEntry } from "./entries.ts";
import { isEmpty, lanesOf, type Offsets, offsetsOf, offsetsOverlap, subtractOffsets, unionOffsets } from "./offsets.ts";
import { mergeReadMarks } from "./read-marks.ts";
import type { Draft, Snapshot } from "./snapshot.ts";

const noCounts: Counts = { accepted: 0, rejected: 0, tombstones: 0 };

const unseen: StreamEntry = {
  sources: [],
  partitions: {},
  holes: [],
  frontier: allTime.from,
  newest: allTime.from,
  revisions: [],
  expired: { ...noCounts, times: [] },
};

export const noCoverage: Coverage = { stamp: 0, streams: {} };

export function streamIn(snapshot: Snapshot, stream: string): StreamEntry {
  return snapshot.get("stream", stream) ?? unseen;
}

export function updateStream(draft: Draft, stream: string, change: (entry: StreamEntry) => Partial<StreamEntry>): void {
  const entry = streamIn(draft, stream);
  draft.put("stream", stream, { ...entry, ...change(entry) });
}

export function logSourceOf(entry: StreamEntry): Source | undefined {
  return entry.sources.findLast((source) => source.kind === "log");
}

/** Both tiers. */
export function batchesIn(snapshot: Snapshot, stream: string): readonly Batch[] {
  return [...snapshot.all("segment", stream), ...snapshot.all("read", stream)];
}

/** When a stream's records in both tiers are, and how many. */
export function bucketsIn(snapshot: Snapshot, stream: string): Bucket[] {
  return batchesIn(snapshot, stream).flatMap((batch) => batch.times);
}

export function sumCounts(all: readonly Counts[]): Counts {
  return all.reduce(
    (sum, { accepted, rejected, tombstones }) => ({
      accepted: sum.accepted + accepted,
      rejected: sum.rejected + rejected,
      tombstones: sum.tombstones + tombstones,
    }),
    noCounts,
  );
}

export function mergeBatches(id: string, batches: readonly Batch[]): Batch {
  return {
    id,
    ...sumCounts(batches),
    offsets: unionOffsets(batches.map((batch) => batch.offsets)),
    times: coarsen(batches.flatMap((batch) => batch.times)),
    bytes: batches.reduce((sum, batch) => sum + batch.bytes, 0),
    readFrom: Math.min(...batches.map((batch) => batch.readFrom)),
    readTo: Math.max(...batches.map((batch) => batch.readTo)),
    reads: mergeReadMarks(batches),
    decoder: batches[0]?.decoder ?? "",
  };
}

/** Every offset that has been read. */
export function offsetsRead(entry: StreamEntry): Offsets {
  const noted = offsetsOf(lanesOf(entry.partitions).map(([lane, { start, end }]) => ({ lane, from: start, to: end })));
  return subtractOffsets(noted, offsetsOf(entry.holes));
}

export function coverageOf(snapshot: Snapshot, streams: readonly { readonly name: string }[]): Coverage {
  const offsets = streams.map(({ name }) => [name, offsetsRead(streamIn(snapshot, name))]);
  return { stamp: snapshot.stamp, streams: Object.fromEntries(offsets) };
}

export function covered(coverage: Coverage, stream: string): Offsets {
  return (Object.hasOwn(coverage.streams, stream) && coverage.streams[stream]) || {};
}

/** The batches that hold records which the later of two coverages includes and the earlier doesn't. */
export function batchesBetween(snapshot: Snapshot, stream: string, a: Coverage, b: Coverage): Batch[] {
  const [early, late] = a.stamp <= b.stamp ? [a, b] : [b, a];
  const added = subtractOffsets(covered(late, stream), covered(early, stream));
  if (isEmpty(added)) return [];
  const floor = Object.hasOwn(early.streams, stream) ? early.stamp : 0;
  const isNew = (batch: Batch): boolean => batch.readTo > floor && offsetsOverlap(batch.offsets, added);
  return [...snapshot.all("segment", stream).filter(isNew), ...snapshot.all("read", stream).filter(isNew)];
}

export function revisedSince(entry: StreamEntry, stamp: number): Ranges {
  return union(...entry.revisions.filter((revision) => revision.stamp > stamp).map((revision) => revision.times));
}

/** The event times at which a stream's records differ between two coverages. */
export function changedBetween(snapshot: Snapshot, stream: string, a: Coverage, b: Coverage): Ranges {
  const added = batchesBetween(snapshot, stream, a, b).flatMap((batch) => batch.times);
  return union(added, a.stamp === b.stamp ? [] : revisedSince(streamIn(snapshot, stream), Math.min(a.stamp, b.stamp)));
}

/** Takes offsets out of holes. What is left of each keeps its times. */
export function cutHoles(holes: readonly Hole[], offsets: Offsets): Hole[] {
  return holes.flatMap((hole) => subtract([hole], offsets[hole.lane] ?? []).map((rest) => ({ ...hole, ...rest })));
}

/** Changes the parts of holes that lie at some offsets. */
export function changeHoles(holes: readonly Hole[], offsets: Offsets, change: (hole: Hole) => Hole): Hole[] {
  const outside = cutHoles(holes, offsets);
  return [...outside, ...cutHoles(holes, offsetsOf(outside)).map(change)];
}

export function unreadTimes(entry: StreamEntry): Ranges {
  const unreachable = Object.values(entry.partitions).flatMap(({ unreachable }) =>
    unreachable ? [{ from: unreachable.since, to: allTime.to }] : [],
  );
  return union(
    unreachable,
    entry.upstream?.unread ?? [],
    entry.holes.filter((hole) => hole.kind === "unread").map((hole) => hole.times),
  );
}

export function missingHoles(entry: StreamEntry): Hole[] {
  return entry.holes.filter((hole) => hole.kind !== "unread" && !hole.accepted);
}

export function missingTimes(entry: StreamEntry): Ranges {
  return union(missingHoles(entry).map((hole) => hole.times));
}
