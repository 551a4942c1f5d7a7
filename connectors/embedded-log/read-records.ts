import { setImmediate } from "node:timers/promises";
import { crc32 } from "node:zlib";
import { ContinuumError } from "../../core/base/errors.ts";
import type { ReadRequest, ReadResult, RecordWriter } from "../../core/ports/log.ts";
import type { SqliteFile } from "../sqlite/sqlite-file.ts";
import { findTopic } from "./log-tables.ts";
import { unpackBatch } from "./packed-batch.ts";

/** How much is read between turns of the event loop. A batch counts as at least a page. */
const stepBytesMax = 4 * 1024 * 1024;
const batchCostMin = 4096;

export interface StoredBatch {
  readonly next: number;
  readonly count: number;
  readonly crc: number;
  readonly bytes: Uint8Array;
}

export async function readRecords(file: SqliteFile, request: ReadRequest, into: RecordWriter): Promise<ReadResult> {
  let result: ReadResult = { next: request.from, gone: false };
  while (result.next < request.to) {
    if (request.signal?.aborted) {
      const problem = `A read of "${request.topic}" was stopped.`;
      throw new ContinuumError("unavailable", { problem, remedy: "Read it again.", cause: request.signal.reason });
    }
    result = await file.read(() => readStep(file, { ...request, from: result.next }, into));
    if (result.gone || into.full || result.next === request.to) break;
    await setImmediate();
  }
  return result;
}

/** Each step looks at the log's start again, since a trim can pass a read that is under way. */
function readStep(file: SqliteFile, request: ReadRequest, into: RecordWriter): ReadResult {
  const { partition, from, to } = request;
  const topic = findTopic(file, request.topic);
  const state = topic?.partitions[partition];
  if (topic?.id !== request.topicId || state === undefined || from < state.start || from >= state.end) {
    return { next: from, gone: true };
  }
  const batches = file.sql<StoredBatch>(`SELECT next, count, crc, bytes FROM batches CROSS JOIN contents USING (batch)
    WHERE append IS NULL AND topic = ? AND part = ? AND next > ? ORDER BY next`);
  let next = from;
  let cost = 0;
  for (const batch of batches.iterate(topic.topic, partition, from)) {
    const first = batch.next - batch.count;
    if (first > next || crc32(batch.bytes) !== batch.crc) break;
    const end = Math.min(batch.next, to);
    unpackBatch(batch.bytes, first, next, end, into);
    next = end;
    cost += Math.max(batch.bytes.length, batchCostMin);
    if (next === to || next === state.end || into.full || cost >= stepBytesMax) return { next, gone: false };
  }
  throw corrupt(file, request.topic, partition, next);
}

export function corrupt(file: SqliteFile, topic: string, partition: number, offset: number): ContinuumError {
  return new ContinuumError("damaged", {
    problem: `Offset ${offset} of partition ${partition} of "${topic}" is corrupt in ${file.label}.`,
    remedy: "Restore the log from a backup.",
  });
}
