import type { AbortedTransaction } from "../records/walk-batches.ts";
import { refuseUnlessZero } from "./error-codes.ts";
import type { Leader } from "./topics.ts";
import type { Request } from "./wire.ts";

const consumer = -1;
const readCommitted = 1;

export interface ListedOffset {
  readonly code: number;
  readonly offset: number;
}

export function listOffsets(
  topic: string,
  leaders: readonly Leader[],
  which: "start" | "stable" | "end",
): Request<Map<number, ListedOffset>> {
  return {
    name: "ListOffsets",
    key: 2,
    version: 5,
    write(body) {
      const [isolation, time] = [which === "stable" ? readCommitted : 0, which === "start" ? -2 : -1];
      body.int32(consumer).int8(isolation).int32(1).string(topic);
      body.array(leaders, ({ partition, epoch }) => body.int32(partition).int32(epoch).int64(time));
    },
    read(body) {
      body.throttle();
      const topics = body.array(() => {
        body.string();
        return body.array(() => {
          const [partition, code, , offset] = [body.int32(), body.int16(), body.int64(), body.int64(), body.int32()];
          return [partition, { code, offset }] as const;
        });
      });
      return new Map(topics.flat());
    },
  };
}

export interface FetchSpec {
  readonly topic: string;
  /** With an id, which Kafka takes from 3.1 on, the broker itself refuses another incarnation of the topic. */
  readonly topicId?: string;
  readonly positions: readonly (Leader & { readonly offset: number })[];
  readonly bytes: number;
  readonly holdMs: number;
}

export interface Fetched {
  readonly partition: number;
  readonly code: number;
  readonly stable: number;
  readonly aborted: readonly AbortedTransaction[];
  readonly batches: Buffer;
}

export const fetchKey = 1;
export const fetchByIdVersion = 13;

export function fetchBatches({ topic, topicId, positions, bytes, holdMs }: FetchSpec): Request<Fetched[]> {
  const byId = topicId !== undefined;
  return {
    name: "Fetch",
    key: fetchKey,
    version: byId ? fetchByIdVersion : 11,
    flexible: byId,
    holdMs,
    write(body) {
      body.int32(consumer).int32(holdMs).int32(1).int32(bytes).int8(readCommitted);
      body.int32(0).int32(-1); // No fetch session.
      body.array([topic], () => {
        if (byId) body.raw(Buffer.from(topicId, "base64url"));
        else body.string(topic);
        body.array(positions, ({ partition, epoch, offset }) => {
          body.int32(partition).int32(epoch).int64(offset);
          if (byId) body.int32(-1); // last fetched epoch
          body.int64(-1).int32(bytes).tags();
        });
        body.tags();
      });
      body.array([], () => {}); // No topics to forget.
      body.string("").tags(); // No rack, so the leader answers.
    },
    read(body) {
      body.throttle();
      refuseUnlessZero(body.int16(), `read "${topic}"`);
      body.int32(); // session
      const topics = body.structures(() => {
        if (byId) body.skip(16);
        else body.string();
        return body.structures(() => {
          const [partition, code, , stable] = [body.int32(), body.int16(), body.int64(), body.int64(), body.int64()];
          const aborted = body.structures(() => ({ producer: body.bigint(), firstOffset: body.int64() }));
          body.int32(); // preferred replica
          return { partition, code, stable, aborted, batches: body.bytes() };
        });
      });
      return topics.flat();
    },
  };
}
