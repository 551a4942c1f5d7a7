import type { Batch } from "../entries.ts";
import { byPartition, type PartitionKey, parsePartitionKey } from "../offsets.ts";
import type { Snapshot } from "../snapshot.ts";

/** The partitions that one of a stream's `count` readers has. */
export interface ReaderShare {
  readonly index: number;
  readonly count: number;
}

export const wholeStream: ReaderShare = { index: 0, count: 1 };

export function hasPartition({ index, count }: ReaderShare, key: PartitionKey): boolean {
  return parsePartitionKey(key).partition % count === index;
}

/**
 * The unarchived batches that a reader is to merge and archive. A batch goes by its first partition, so that it has
 * exactly one reader even if the partitions were shared out differently when it was read.
 */
export function batchesOf(snapshot: Snapshot, stream: string, share: ReaderShare): readonly Batch[] {
  const firstPartitionOf = ({ offsets }: Batch): PartitionKey => byPartition(offsets)[0]?.[0] ?? "0/0";
  return snapshot.all("read", stream).filter((batch) => hasPartition(share, firstPartitionOf(batch)));
}
