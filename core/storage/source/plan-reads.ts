import { limits } from "../../base/limits.ts";
import { intersect, size } from "../../base/time/ranges.ts";
import type { Hole, PartitionEntry, StreamEntry } from "../../catalog/entries.ts";
import {
  byPartition,
  countOffsets,
  type Offsets,
  offsetsOf,
  type PartitionKey,
  type Span,
  spansOf,
} from "../../catalog/offsets.ts";
import { cutHoles } from "../../catalog/stream/holes.ts";

/** Unread offsets that the log can give now: not behind an open transaction, nor in an unreachable partition. */
export function readableHoles(entry: StreamEntry): Hole[] {
  if (entry.upstream?.down !== undefined) return [];
  const blocked = byPartition(entry.partitions).map(([key, { stable, end, unreachable }]) => ({
    lane: key,
    from: unreachable ? 0 : stable,
    to: end,
  }));
  return cutHoles(
    entry.holes.filter((hole) => hole.kind === "unread"),
    offsetsOf(blocked),
  );
}

/** The parts of some holes that lie at these offsets. */
export function holesWithin(holes: readonly Hole[], offsets: Offsets): Hole[] {
  return cutHoles(holes, offsetsOf(cutHoles(holes, offsets)));
}

/** About `count` offsets from one end of each partition, in proportion, so that partitions stay abreast in time. */
export function takeOffsets(holes: readonly Hole[], count: number, end: "newest" | "oldest"): Hole[] {
  const offsets = offsetsOf(holes);
  const share = Math.min(count / countOffsets(offsets), 1);
  const taken: Span[] = [];
  for (const [lane, ranges] of byPartition(offsets)) {
    let left = Math.ceil(size(ranges) * share);
    for (const { from, to } of end === "newest" ? ranges.toReversed() : ranges) {
      const length = Math.min(to - from, left);
      taken.push(end === "newest" ? { lane, from: to - length, to } : { lane, from, to: from + length });
      left -= length;
    }
  }
  return holesWithin(holes, offsetsOf(taken));
}

/** The first `count` offsets, a partition at a time. */
export function firstOffsets(offsets: Offsets, count: number): Offsets {
  const taken: Span[] = [];
  let left = count;
  for (const { lane, from, to } of spansOf(offsets)) {
    const length = Math.min(to - from, left);
    taken.push({ lane, from, to: from + length });
    left -= length;
  }
  return offsetsOf(taken);
}

/**
 * Where live reading begins in each partition; everything unread below is backlog. A reader that has just
 * started, or has fallen far behind, jumps to the last `head` offsets.
 */
export function liveStarts(
  entry: StreamEntry,
  previous: ReadonlyMap<PartitionKey, number>,
  head: number,
): Map<PartitionKey, number> {
  const readable = offsetsOf(readableHoles(entry));
  const startOf = (key: PartitionKey, { stable }: PartitionEntry): number => {
    const headStart = Math.max(stable - head, 0);
    if (previous.size === 0) return headStart;
    // A partition that has appeared since the reader started is live from its first offset.
    const start = previous.get(key) ?? 0;
    const behind = size(intersect(readable[key] ?? [], [{ from: start, to: Infinity }]));
    return behind > limits.liveOffsetsMax ? headStart : start;
  };
  return new Map(byPartition(entry.partitions).map(([key, partition]) => [key, startOf(key, partition)]));
}

/** Retention has begun to delete from this partition, and is closing in on an offset. */
export function isNearLogStart({ logStart, end }: PartitionEntry, offset: number): boolean {
  return logStart > 0 && offset - logStart < (end - logStart) * limits.retentionOffsetShare;
}
