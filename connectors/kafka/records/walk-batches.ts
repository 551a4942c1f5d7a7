import { crc32c } from "@node-rs/crc32";
import { ContinuumError } from "../../../core/base/errors.ts";
import { Turns } from "../../../core/base/turns.ts";
import type { RecordWriter } from "../../../core/ports/log.ts";
import { readInt64 } from "../protocol/wire.ts";
import { attribute, field, Malformed } from "./batch-format.ts";
import { decompress } from "./codecs.ts";
import { type BatchRecords, walkRecords } from "./walk-records.ts";

export interface AbortedTransaction {
  readonly producer: bigint;
  readonly firstOffset: number;
}

export interface Reply {
  /** May begin before the offset asked for, and end in part of a batch. */
  readonly batches: Buffer;
  readonly aborted: readonly AbortedTransaction[];
}

export interface Range {
  readonly topic: string;
  readonly partition: number;
  readonly from: number;
  readonly to: number;
}

/** Where the batch at `at` ends, or -1 if only part of it is there. */
function endOf(bytes: Buffer, at: number): number {
  if (at + field.leaderEpoch > bytes.length) return -1;
  const end = at + field.leaderEpoch + Math.max(0, bytes.readInt32BE(at + field.length));
  return end <= bytes.length ? end : -1;
}

const lastOffsetOf = (bytes: Buffer, at: number): number =>
  readInt64(bytes, at) + bytes.readInt32BE(at + field.lastOffsetDelta);

/** The offsets and bytes that a reply's whole batches cover, unchecked: good only for planning the next fetch. */
export function extentOf(bytes: Buffer): { first: number; next: number; bytes: number } | undefined {
  let last = -1;
  let at = 0;
  for (let end = endOf(bytes, 0); end >= at + field.records; end = endOf(bytes, at)) {
    last = at;
    at = end;
  }
  return last < 0 ? undefined : { first: readInt64(bytes, 0), next: lastOffsetOf(bytes, last) + 1, bytes: at };
}

/**
 * Gives `into` the committed records of the range that the reply holds, and returns the offset to go on from.
 * That comes from batch headers, never from records, so it steps over markers and what compaction removed.
 */
export function walkBatches(reply: Reply, range: Range, into: RecordWriter): number {
  const walk = walkEachBatch(reply, range, into);
  for (;;) {
    const step = walk.next();
    if (step.done) return step.value;
  }
}

/** The same for a large reply, which must not hold up the event loop for long. */
export async function walkBatchesInTurns(reply: Reply, range: Range, into: RecordWriter): Promise<number> {
  const walk = walkEachBatch(reply, range, into);
  const turns = new Turns(1);
  for (;;) {
    const step = walk.next();
    if (step.done) return step.value;
    if (turns.isOver()) await turns.next();
  }
}

/** It pauses after each batch that it has given. */
function* walkEachBatch({ batches, aborted }: Reply, range: Range, into: RecordWriter): Generator<void, number> {
  const isAborted = abortFilter(aborted);
  let next = range.from;
  let previous = -1;
  try {
    for (let at = 0, end = endOf(batches, 0); end >= 0 && next < range.to; at = end, end = endOf(batches, at)) {
      const batch = batches.subarray(at, end);
      verify(batch, previous);
      previous = lastOffsetOf(batch, 0);
      if (readInt64(batch, field.baseOffset) >= range.to) return range.to;
      const attributes = batch.readInt16BE(field.attributes);
      const dropped = (attributes & attribute.transactional) !== 0 && isAborted(batch);
      if (previous < next) continue;
      if (!dropped && !(attributes & attribute.control)) walkRecords(recordsOf(batch), next, range.to, into);
      next = Math.min(previous + 1, range.to);
      if (into.full) break;
      yield;
    }
    return next;
  } catch (error) {
    if (!(error instanceof Malformed)) throw error;
    throw new ContinuumError("damaged", {
      problem: `The batch at offset ${next} of "${range.topic}", partition ${range.partition}, ${error.message}.`,
      remedy: "Inspect the partition with kafka-dump-log, and move its leadership to a sound replica.",
    });
  }
}

function verify(batch: Buffer, previousOffset: number): void {
  const magic = batch[field.magic];
  if (magic !== undefined && magic !== 2) throw new Malformed(`is in format ${magic}, and only format 2 can be read`);
  if (batch.length < field.records) throw new Malformed("is shorter than its header");
  if (crc32c(batch.subarray(field.attributes)) !== batch.readUInt32BE(field.checksum)) {
    throw new Malformed("fails its checksum");
  }
  const [base, last] = [readInt64(batch, field.baseOffset), lastOffsetOf(batch, 0)];
  if (base <= previousOffset || last < base || !Number.isSafeInteger(last)) throw new Malformed("is out of order");
  if (batch.readInt32BE(field.count) < 0) throw new Malformed("has a negative count");
}

function recordsOf(batch: Buffer): BatchRecords {
  const attributes = batch.readInt16BE(field.attributes);
  const sameTime = (attributes & attribute.logAppendTime) !== 0;
  const count = batch.readInt32BE(field.count);
  // A batch that compaction emptied may keep its codec, with nothing to decompress.
  const bytes =
    count === 0 ? batch.subarray(0, 0) : decompress(attributes & attribute.codec, batch.subarray(field.records));
  return {
    bytes,
    count,
    baseOffset: readInt64(batch, field.baseOffset),
    lastOffset: lastOffsetOf(batch, 0),
    baseTime: readInt64(batch, sameTime ? field.maxTime : field.baseTime),
    sameTime,
  };
}

/** Must see every transactional batch, in order: a producer is aborted from its listed offset until its marker. */
function abortFilter(aborted: readonly AbortedTransaction[]): (batch: Buffer) => boolean {
  const ahead = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  const open = new Set<bigint>();
  return (batch) => {
    const last = lastOffsetOf(batch, 0);
    for (let soonest = ahead.at(-1); soonest && soonest.firstOffset <= last; soonest = ahead.at(-1)) {
      open.add(soonest.producer);
      ahead.pop();
    }
    if (open.size === 0) return false;
    const producer = batch.readBigInt64BE(field.producerId);
    if (isAbortMarker(batch)) open.delete(producer);
    return open.has(producer);
  };
}

/** Only the control bit makes a marker: an ordinary record may have the same four zero bytes as its key. */
function isAbortMarker(batch: Buffer): boolean {
  if (!(batch.readInt16BE(field.attributes) & attribute.control)) return false;
  let abort = false;
  walkRecords(recordsOf(batch), 0, Infinity, {
    add(_offset, _time, bytes, keyStart, keyLength) {
      abort = keyLength >= 4 && bytes[keyStart + 2] === 0 && bytes[keyStart + 3] === 0;
    },
  });
  return abort;
}
