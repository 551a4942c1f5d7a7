import { setImmediate } from "node:timers/promises";
import { ContinuumError } from "../../core/base/errors.ts";
import type { ReadRequest, ReadResult, RecordWriter } from "../../core/ports/log.ts";
import type { Cluster } from "./cluster.ts";
import { recycle } from "./frames.ts";
import { kafkaLimits } from "./limits.ts";
import { type Progress, RangeFetcher } from "./range-fetcher.ts";
import { walkBatchesInTurns } from "./records/walk-batches.ts";

const { fetchBytesMin, fetchBytesMax, firstFetchBytesMax } = kafkaLimits;
const guessedRecordBytes = 512;

export async function readRange(cluster: Cluster, request: ReadRequest, into: RecordWriter): Promise<ReadResult> {
  try {
    return await drain(cluster, request, into);
  } catch (cause) {
    if (!request.signal?.aborted) throw cause;
    const problem = `The read of "${request.topic}" was stopped.`;
    throw new ContinuumError("unavailable", { problem, remedy: "Read it again.", cause });
  }
}

async function drain(cluster: Cluster, request: ReadRequest, into: RecordWriter): Promise<ReadResult> {
  const { to, signal } = request;
  const fetcher = new RangeFetcher(cluster, request);
  const fetchFrom = (offset: number, bytesPerOffset: number, max: number): Promise<Progress | "gone"> => {
    const bytes = Math.min(Math.ceil((to - offset) * bytesPerOffset * 1.1) + fetchBytesMin, max);
    return fetcher.fetch(offset, bytes);
  };
  let next = request.from;
  let ahead: Promise<Progress | "gone"> | undefined;
  while (next < to && !into.full) {
    const reply = await (ahead ?? fetchFrom(next, guessedRecordBytes, firstFetchBytesMax));
    if (reply === "gone") return { next, gone: true };
    ahead = reply.next < to ? fetchFrom(reply.next, reply.bytesPerOffset, fetchBytesMax) : undefined;
    if (ahead) {
      // Nobody awaits it if the writer fills up first.
      ahead.catch(() => {});
      // Lets the request leave, so that the broker works while we walk.
      await setImmediate();
    }
    await into.ready?.();
    signal?.throwIfAborted();
    next = await walkBatchesInTurns(reply, { ...request, from: next, to: reply.to }, into);
    recycle(reply.batches);
    if (next !== reply.next) ahead = undefined;
  }
  return { next, gone: false };
}
