import { setImmediate } from "node:timers/promises";
import { ContinuumError } from "../../core/base/errors.ts";
import type { ReadRequest, ReadResult, RecordWriter } from "../../core/ports/log.ts";
import type { Cluster } from "./cluster.ts";
import { describeTopic } from "./describe-topic.ts";
import { recycle } from "./frames.ts";
import { kafkaLimits } from "./limits.ts";
import { codes, Refusal, refuseUnlessZero } from "./protocol/error-codes.ts";
import { fetchBatches, fetchByIdVersion, fetchKey } from "./protocol/reading.ts";
import { type Leader, metadata } from "./protocol/topics.ts";
import { extentOf, type Reply, walkBatches, walkBatchesInTurns } from "./records/walk-batches.ts";

const { fetchBytesMin, fetchBytesMax, firstFetchBytesMax } = kafkaLimits;
const guessedRecordBytes = 512;

/** A reply with at least one whole batch that reaches the offset asked for. */
type Progress = Reply & { readonly next: number; readonly bytesPerOffset: number };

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
  const fetchFrom = (offset: number, bytesPerOffset: number, max: number): Promise<Progress | "gone"> => {
    const bytes = Math.min(Math.ceil((to - offset) * bytesPerOffset * 1.1) + fetchBytesMin, max);
    return cluster.retrying(() => fetchProgress(cluster, request, offset, bytes), signal);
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
    signal?.throwIfAborted();
    next = await walkBatchesInTurns(reply, { ...request, from: next }, into);
    recycle(reply.batches);
    if (next !== reply.next) ahead = undefined;
  }
  return { next, gone: false };
}

async function fetchProgress(
  cluster: Cluster,
  request: ReadRequest,
  offset: number,
  bytes: number,
): Promise<Progress | "gone"> {
  const { topic, topicId, partition, signal } = request;
  const action = `read "${topic}", partition ${partition}`;
  try {
    const layout = await cluster.incarnation(topic, topicId, signal);
    if (!layout) return "gone";
    const leader = layout.leaders[partition];
    if (!leader?.address) throw new Refusal(leader ? codes.leaderNotAvailable : codes.unknownTopic, action);
    for (;;) {
      const reply = await fetchOnce(cluster, request, leader.address, { ...leader, offset }, bytes);
      if (!reply) throw new Refusal(codes.unknownTopicId, action);
      if (reply.code !== codes.offsetOutOfRange) refuseUnlessZero(reply.code, action);
      const extent = extentOf(reply.batches);
      if (extent && extent.next > offset) {
        return { ...reply, next: extent.next, bytesPerOffset: extent.bytes / Math.max(1, extent.next - extent.first) };
      }
      // If the reply is empty because it is damaged, this says so.
      walkBatches(reply, { ...request, from: offset }, { full: false, add() {} });
      // The pool waits out a throttle, and that is no failure however long it lasts.
      if (reply.code !== 0 || !reply.throttled) return await explainNothing(cluster, request, offset);
    }
  } catch (error) {
    cluster.forget(topic);
    throw error;
  }
}

/** Gives undefined unless the reply is surely about the incarnation asked for. */
function fetchOnce(
  cluster: Cluster,
  { topic, topicId, signal }: ReadRequest,
  address: string,
  position: Leader & { offset: number },
  bytes: number,
): Promise<(Reply & { code: number; throttled: boolean }) | undefined> {
  const spec = { topic, positions: [position], bytes, holdMs: 0 };
  return cluster.pool.use(
    address,
    "fetch",
    async (connection) => {
      const byId = connection.supports(fetchKey, fetchByIdVersion);
      const [[reply], after] = await Promise.all([
        connection.send(fetchBatches(byId ? { ...spec, topicId } : spec)),
        byId ? undefined : connection.send(metadata(topic)),
      ]);
      if (after && after.layout?.id !== topicId) return undefined;
      // A throttled reply may leave the partition out altogether.
      const nothing = { code: 0, aborted: [], batches: Buffer.alloc(0) };
      return { ...(reply ?? nothing), throttled: connection.throttleMs > 0 };
    },
    signal,
  );
}

/** A reply with no batches proves nothing, so only the log's own bounds may declare an offset gone. */
async function explainNothing(cluster: Cluster, request: ReadRequest, offset: number): Promise<"gone"> {
  const { topic, topicId, partition, to } = request;
  const state = await describeTopic(cluster, topic);
  const bounds = state?.id === topicId ? state.partitions[partition] : undefined;
  if (bounds && "start" in bounds) {
    if (offset < bounds.start) return "gone";
    if (bounds.end < to) {
      throw new ContinuumError("damaged", {
        problem: `"${topic}", partition ${partition}, ends at offset ${bounds.end}, but it once reached ${to}.`,
        remedy:
          "Kafka lost records, as after an unclean leader election, and will reuse their offsets. Restore the partition, or move to a new topic.",
      });
    }
  }
  throw new ContinuumError("unavailable", {
    problem: `Kafka sent nothing for offset ${offset} of "${topic}", partition ${partition}.`,
    remedy: "Try again, and check the partition's leader if it lasts.",
  });
}
