import { settleAll } from "../../base/concurrency.ts";
import { limits } from "../../base/limits.ts";
import type { StreamEntry } from "../../catalog/entries.ts";
import { offsetsOf, type PartitionKey, parsePartitionKey, type Span } from "../../catalog/offsets.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { ReadResult } from "../../ports/log.ts";
import type { MemoryBudget } from "../memory-budget.ts";
import { fitsInMemory, segmentBytesOf } from "../pieces.ts";
import type { ScanTask } from "../tasks/task.ts";
import type { Messages } from "./decode/decode.ts";
import type { HeldMessages } from "./head/held-messages.ts";
import { partitionReader } from "./partition-reader.ts";
import { Spool, type SpoolRoom, SpoolWriter } from "./spool/spool.ts";
import { SpoolFiles } from "./spool/spool-files.ts";

/** Messages that have been read from a log into a scratch file. */
export interface Fetched<S extends Span> {
  readonly messages: Messages;
  readonly count: number;
  readonly bytes: number;
  /** The parts of the wanted spans that were read. */
  readonly spans: readonly S[];
  /** For each span of which the log has dropped an offset: the rest of the span from there. */
  readonly gone: readonly Span[];
}

/** About what one read takes of messages of some average size. */
export function readBytesOf(memory: MemoryBudget, stream: StreamSpec, messageBytes: number): number {
  return Math.min(segmentBytesOf(memory, stream, messageBytes), memory.readBytes);
}

/**
 * Reads spans from the log until about a segment is in hand, or as much as memory allows, and gives them
 * to `take`. If that runs out of memory, half as much is read and given in their place. Messages that are `held`
 * are taken from there.
 */
export async function fetchSpans<S extends Span>(
  task: ScanTask,
  stream: StreamSpec,
  entry: StreamEntry,
  wanted: readonly S[],
  take: (fetched: Fetched<S>) => Promise<void>,
  held?: HeldMessages,
): Promise<Fetched<S>> {
  const { memory } = task;
  const bytes = Math.min(memory.readBytes, memory.pieceBytes(stream));
  let room: SpoolRoom = { bytes, wideBytes: memory.wideBytes, records: Infinity };
  for (;;) {
    const fetched = await spoolSpans(task, stream, entry, wanted, room, held);
    const piece = { offsets: offsetsOf(fetched.spans), bytes: fetched.bytes, messages: fetched.count };
    if (await fitsInMemory(task, stream, piece, () => take(fetched))) return fetched;
    room = { ...room, bytes: fetched.bytes / 2, records: Math.floor(fetched.count / 2) };
  }
}

async function spoolSpans<S extends Span>(
  task: ScanTask,
  stream: StreamSpec,
  entry: StreamEntry,
  wanted: readonly S[],
  room: SpoolRoom,
  held: HeldMessages | undefined,
): Promise<Fetched<S>> {
  const log = await task.logOf(stream);
  const files = new SpoolFiles(stream, () => task.newPath(), task.spoolThreads, task.signal);
  const spool = new Spool(files, stream.segmentBytes, room);
  const reached = new Map<S, ReadResult>();
  const readSpan = async (span: S): Promise<void> => {
    const { source, partition } = parsePartitionKey(span.lane);
    const writer = new SpoolWriter(spool, source, partition);
    const read = partitionReader(log, stream, entry, span.lane);
    const range = { from: span.from, to: span.to, signal: task.signal };
    const { next, gone } = await (held ? held.read(stream.name, span.lane, read, range, writer) : read(range, writer));
    reached.set(span, writer.refusedFrom === undefined ? { next, gone } : { next: writer.refusedFrom, gone: false });
  };
  try {
    await sideBySide(wanted, readSpan, () => spool.full);
    spool.seal();
  } finally {
    // The task deletes its files when it ends, so no thread may still be writing to them.
    await files.settled();
  }
  const spans: S[] = [];
  const gone: Span[] = [];
  for (const span of wanted) {
    const { next = span.from, gone: isGone = false } = reached.get(span) ?? {};
    if (next > span.from) spans.push({ ...span, to: next });
    if (isGone) gone.push({ lane: span.lane, from: next, to: span.to });
  }
  return { messages: await files.finish(), count: spool.count, bytes: spool.bytes, spans, gone };
}

/** Reads several partitions at once, so that their brokers' delays overlap. One partition's spans are read in order. */
async function sideBySide<S extends Span>(
  spans: readonly S[],
  read: (span: S) => Promise<void>,
  isFull: () => boolean,
): Promise<void> {
  const byPartition = new Map<PartitionKey, S[]>();
  for (const span of spans) byPartition.set(span.lane, [...(byPartition.get(span.lane) ?? []), span]);
  const waiting = byPartition.values();
  let hasFailed = false;
  const readInTurn = async (): Promise<void> => {
    for (const ofPartition of waiting) for (const span of ofPartition) if (!hasFailed && !isFull()) await read(span);
  };
  const stopOthers = (error: unknown): never => {
    hasFailed = true;
    throw error;
  };
  await settleAll(Array.from({ length: limits.partitionsAtOnce }, () => readInTurn().catch(stopOthers)));
}
