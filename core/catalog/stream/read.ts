import { type Bucket, coarsen } from "../../base/time/buckets.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { Batch, Counts, Segment, SegmentPage, Source, StreamEntry } from "../entries.ts";
import { unionOffsets } from "../offsets.ts";
import type { Snapshot } from "../snapshot.ts";
import { mergeReadMarks } from "./read-marks.ts";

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

/** A stream's entry, or an empty one if nothing has been noted of it yet. */
export function streamIn(snapshot: Snapshot, stream: string): StreamEntry {
  return snapshot.get("stream", stream) ?? unseen;
}

/** The time before which some of a stream's records have expired. */
export function recordsKeptFrom(snapshot: Snapshot, stream: string): number {
  return streamIn(snapshot, stream).expired.times.at(-1)?.to ?? allTime.from;
}

/** The source that stands for the stream's topic as it is now. */
export function logSourceOf(entry: StreamEntry): Source | undefined {
  return entry.sources.findLast((source) => source.kind === "log");
}

/** All of a stream's archive, with the older segments summed up by their pages. */
export function archivedIn(snapshot: Snapshot, stream: string): readonly (Segment | SegmentPage)[] {
  return [...snapshot.all("segmentPage", stream), ...snapshot.all("segment", stream)];
}

export function countSegments(archived: readonly (Segment | SegmentPage)[]): number {
  return archived.reduce((sum, entry) => sum + ("segments" in entry ? entry.segments : 1), 0);
}

/** A stream's batches in both tiers: the archive and the log. */
export function batchesIn(snapshot: Snapshot, stream: string): readonly Batch[] {
  return [...archivedIn(snapshot, stream), ...snapshot.all("read", stream)];
}

/** The event times of a stream's records in both tiers, with their counts. */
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
