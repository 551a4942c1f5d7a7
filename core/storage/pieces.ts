import { ContinuumError } from "../base/errors.ts";
import type { Batch, Counts, Segment } from "../catalog/entries.ts";
import {
  countOffsets,
  includesOffsets,
  isEmpty,
  type Offsets,
  parsePartitionKey,
  spansOf,
  subtractOffsets,
} from "../catalog/offsets.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { OutOfMemoryError } from "../sql/explain-error.ts";
import type { MemoryBudget } from "./memory-budget.ts";
import { firstOffsets } from "./source/plan-reads.ts";
import type { ScanTask } from "./tasks/task.ts";

// How much memory a set of messages takes is known only by trying. So bulk work is done in pieces, and a piece that
// runs out of memory is tried again at half the size.

/** Some of a stream's messages, which are worked on together. */
export interface Piece {
  readonly offsets: Offsets;
  readonly bytes: number;
  readonly messages: number;
}

/** One message needs more memory than there is. Its own name keeps a command from trying it again. */
class MessageTooWideError extends ContinuumError {
  override readonly name = "MessageTooWideError";
}

/** The average size of a batch's messages. */
export function messageBytesOf({ bytes, accepted, rejected, tombstones }: Counts & Pick<Batch, "bytes">): number {
  return bytes / Math.max(accepted + rejected + tombstones, 1);
}

/** The message bytes that fill a segment: `archive.segmentSize`, or fewer if memory is short. */
export function segmentBytesOf(memory: MemoryBudget, stream: StreamSpec, messageBytes: number): number {
  return Math.min(stream.segmentBytes, memory.pieceBytes(stream, messageBytes));
}

/** The share of a segment that a batch fills. */
export function fillOf(memory: MemoryBudget, stream: StreamSpec, batch: Batch): number {
  return batch.bytes / segmentBytesOf(memory, stream, messageBytesOf(batch));
}

/**
 * Works on a piece, and says whether it fitted in memory. If not, `work` must have changed nothing that lasts, and
 * the caller goes on with a smaller piece. A single message that doesn't fit is an error.
 */
export async function fitsInMemory(
  task: ScanTask,
  stream: StreamSpec,
  piece: Piece,
  work: () => Promise<void>,
): Promise<boolean> {
  const { memory, logger } = task;
  const tables = task.sql.mark();
  try {
    await work();
    memory.noteFitted(stream, piece.bytes);
    return true;
  } catch (error) {
    if (!(error instanceof OutOfMemoryError)) throw error;
    await task.sql.dropSince(tables);
    memory.noteTooLarge(stream, piece.bytes);
    if (piece.messages <= 1) throw tooWide(stream, piece, error);
    logger.info(
      { stream: stream.name, messages: piece.messages, bytes: piece.bytes },
      `${piece.messages} messages of "${stream.name}" don't fit in memory together, so fewer are taken at a time.`,
    );
    return false;
  }
}

/** Works through a batch's offsets in pieces that fit in memory. A piece's tables last until its work ends. */
export async function inPieces<T>(
  task: ScanTask,
  stream: StreamSpec,
  batch: Batch,
  work: (piece: Piece) => Promise<T>,
): Promise<T[]> {
  const offsetBytes = batch.bytes / countOffsets(batch.offsets);
  const results: T[] = [];
  let rest = batch.offsets;
  // Sizes are estimates, so where the messages are wider than the batch's average, their number is halved too.
  let countMax = Infinity;
  while (!isEmpty(rest)) {
    const left = countOffsets(rest);
    const pieceBytes = task.memory.pieceBytes(stream, messageBytesOf(batch));
    // The pieces are of equal size, so that the last is not tiny.
    const pieces = Math.max(Math.round((left * offsetBytes) / pieceBytes), 1);
    const offsets = firstOffsets(rest, Math.min(Math.ceil(left / pieces), countMax));
    const messages = countOffsets(offsets);
    const piece = { offsets, messages, bytes: Math.round(messages * offsetBytes) };
    const fitted = await fitsInMemory(task, stream, piece, async () => {
      results.push(await task.scoped(() => work(piece)));
    });
    if (fitted) rest = subtractOffsets(rest, offsets);
    countMax = fitted ? 2 * countMax : Math.floor(messages / 2);
  }
  return results;
}

/**
 * How many of a segment's tombstones belong to one piece of it. `found` is the number in that piece of the raw sibling.
 * A sibling that is not lossless has none, so the first piece is then given them all.
 */
export function tombstonesIn(segment: Segment, piece: Offsets, found: number): number {
  if (segment.lossless) return found;
  return includesOffsets(piece, firstOffsets(segment.offsets, 1)) ? segment.tombstones : 0;
}

function tooWide(stream: StreamSpec, { offsets }: Piece, cause: OutOfMemoryError): ContinuumError {
  const { lane, from } = spansOf(offsets)[0] ?? { lane: "0/0" as const, from: 0 };
  return new MessageTooWideError("unavailable", {
    problem: `There is too little memory for even one message of "${stream.name}", at offset ${from} of partition ${parsePartitionKey(lane).partition}. ${cause.problem}`,
    remedy: `Nothing was lost. ${cause.remedy}`,
    cause,
  });
}
