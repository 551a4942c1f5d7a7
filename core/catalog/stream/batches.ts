import { conflict } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { mergeBuckets } from "../../base/time/buckets.ts";
import { includesOffsets, isEmpty, type Offsets, offsetsOverlap, subtractOffsets, unionOffsets } from "../offsets.ts";
import type { Draft } from "../snapshot.ts";
import { timeOf } from "../snapshot.ts";
import type { Batch } from "./entries.ts";
import { mergeBatches, sumCounts } from "./read.ts";
import { batchesOf, type ReaderShare } from "./reader-share.ts";

// A batch is a set of offsets that have been read and are not archived yet, so only the log has their records.

export function listBatch(draft: Draft, stream: string, batch: Batch): void {
  draft.put("read", batch.id, batch, stream);
}

/**
 * Lists what a tick has read, and gives the id of its batch. For a short while each tick's records join the batch of the
 * one before, `openId`, so that a hundred ticks a second don't make a hundred entries.
 */
export function listHeadBatch(draft: Draft, stream: string, share: ReaderShare, batch: Batch, openId?: string): string {
  const open = openId === undefined ? undefined : draft.get("read", openId, stream);
  if (!open || open.isClosed || timeOf(draft.stamp - open.readFrom) > limits.batchOpenMs) {
    listBatch(draft, stream, batch);
    mergeOlderBatches(draft, stream, share);
    return batch.id;
  }
  listBatch(draft, stream, {
    ...open,
    ...sumCounts([open, batch]),
    offsets: unionOffsets([open.offsets, batch.offsets]),
    times: mergeBuckets([...open.times, ...batch.times]),
    bytes: open.bytes + batch.bytes,
    readTo: batch.readTo,
  });
  return open.id;
}

/** Keeps a reader's batches as they are while they are archived, and gives them. */
export function closeBatches(draft: Draft, stream: string, share: ReaderShare): readonly Batch[] {
  for (const batch of batchesOf(draft, stream, share)) listBatch(draft, stream, { ...batch, isClosed: true });
  return batchesOf(draft, stream, share);
}

/** Takes some offsets out of whichever batches have them, once a restore has found those offsets in the archive. */
export function cutBatches(draft: Draft, stream: string, archived: Offsets): void {
  for (const batch of draft.all("read", stream).filter(({ offsets }) => offsetsOverlap(offsets, archived))) {
    const offsets = subtractOffsets(batch.offsets, archived);
    if (isEmpty(offsets)) draft.delete("read", batch.id, stream);
    else listBatch(draft, stream, { ...batch, offsets });
  }
}

/** Removes batches that have been archived. It throws if another process has archived any of them first. */
export function removeBatches(draft: Draft, stream: string, offsets: Offsets): void {
  const batches = draft.all("read", stream).filter((batch) => offsetsOverlap(batch.offsets, offsets));
  const listed = unionOffsets(batches.map((batch) => batch.offsets));
  if (!includesOffsets(listed, offsets) || !includesOffsets(offsets, listed))
    throw conflict(`Another process has archived these offsets of "${stream}".`);
  for (const { id } of batches) draft.delete("read", id, stream);
}

/** Merges a reader's older batches into one, so that the catalog doesn't grow by an entry for every read. */
export function mergeOlderBatches(draft: Draft, stream: string, share: ReaderShare): void {
  const batches = batchesOf(draft, stream, share);
  const older = batches.filter(
    (batch) =>
      !batch.isClosed &&
      timeOf(draft.stamp - batch.readTo) > limits.batchMergeAgeMs &&
      batch.decoder === batches.at(-1)?.decoder,
  );
  const [first] = older;
  if (!first || older.length <= limits.compactionFanIn) return;
  for (const { id } of older) draft.delete("read", id, stream);
  draft.put("read", first.id, mergeBatches(first.id, older), stream);
}
