import type { Segment } from "../catalog/entries.ts";
import type { Draft, Snapshot } from "../catalog/snapshot.ts";
import { timeOf } from "../catalog/snapshot.ts";
import { streamIn, sumCounts, updateStream } from "../catalog/streams.ts";
import { limits } from "../limits.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { coarsenRanges } from "../time/buckets.ts";
import { retireSegment } from "./write-segment.ts";

/** Segments wholly older than `archive.keep`, which every job has taken in by `includedBy`. */
export function expiredSegments(snapshot: Snapshot, stream: StreamSpec, includedBy: number): Segment[] {
  const { keepMs } = stream;
  if (keepMs === undefined) return [];
  const before = streamIn(snapshot, stream.name).newest - keepMs;
  // Rejects have no event time, so they are kept as long from when they were read.
  const isOld = (segment: Segment): boolean =>
    segment.accepted === 0
      ? timeOf(snapshot.stamp - segment.readTo) > keepMs
      : segment.times.every((bucket) => bucket.to <= before);
  return snapshot.all("segment", stream.name).filter((segment) => segment.readTo <= includedBy && isOld(segment));
}

/** Their offsets still count as read, so no result changes; their times are kept, so none is recomputed without them. */
export function expireSegments(draft: Draft, stream: StreamSpec, includedBy: number): void {
  const segments = expiredSegments(draft, stream, includedBy);
  if (segments.length === 0) return;
  for (const segment of segments) retireSegment(draft, stream.name, segment);
  updateStream(draft, stream.name, ({ expired }) => ({
    expired: {
      ...sumCounts([expired, ...segments]),
      times: coarsenRanges([...expired.times, ...segments.flatMap((segment) => segment.times)], limits.timeBucketsMax),
    },
  }));
}
