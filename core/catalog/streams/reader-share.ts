import type { Batch } from "../entries.ts";
import { byPartition, type PartitionKey, parsePartitionKey } from "../offsets.ts";
import type { Snapshot } from "../snapshot.ts";

/** The partitions that one of a stream's `count` readers has. */
export interface ReaderShare {
  readonly index: number;
  readonly count: number;
}

export const wholeStream: ReaderShare = { index: 0, count: 1 };

export function hasPartition({ index, count }: ReaderShare, lane: PartitionKey): boolean {
  return parsePartitionKey(lane).partition % count === index;
}

/** The `read` batches that a reader is to merge and archive: those that it has in memory, and any strays of its partitions. */
export function batchesOf(snapshot: Snapshot, stream: string, share: ReaderShare): readonly Batch[] {
  return snapshot
    .all("read", stream)
    .filter(({ offsets }) => hasPartition(share, byPartition(offsets)[0]?.[0] ?? "0/0"));
}
