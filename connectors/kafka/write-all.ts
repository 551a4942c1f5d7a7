import { invalid } from "../../core/base/errors.ts";
import type { Message } from "../../core/ports/log.ts";
import { kafkaLimits } from "./limits.ts";
import { BatchBuilder } from "./records/batch-builder.ts";
import { partitionOfKey } from "./records/partition-of-key.ts";
import type { TopicWrite, Transaction } from "./transaction.ts";

export type Batches = AsyncIterable<readonly Message[]> | Iterable<readonly Message[]>;

interface WriteOptions {
  /** It travels with the last round. */
  readonly beside?: readonly TopicWrite[];
  /** The topic's `max.message.bytes`, if it is known. */
  readonly bytesAllowed?: number | undefined;
}

/** Encodes one round of batches while the round before is on its way. */
export async function writeAll(
  transaction: Transaction,
  topic: string,
  partitions: number,
  batches: Batches,
  { beside = [], bytesAllowed }: WriteOptions = {},
): Promise<void> {
  const unkeyed = Math.floor(Math.random() * partitions);
  let builders = new Map<number, BatchBuilder>();
  let bytes = 0;
  let sending = Promise.resolve();
  const send = async (others: readonly TopicWrite[] = []): Promise<void> => {
    await sending;
    sending = transaction.write([{ topic, builders }, ...others]);
    // Its failure is met at the next send.
    sending.catch(() => {});
    builders = new Map();
    bytes = 0;
  };
  const add = (partition: number, message: Message, time: number): boolean => {
    const builder = builders.get(partition) ?? new BatchBuilder(bytesAllowed);
    if (builder.count === 0) builders.set(partition, builder);
    const before = builder.size;
    const added = builder.add(message, time);
    bytes += builder.size - before;
    return added;
  };
  try {
    for await (const messages of batches) {
      const now = Date.now();
      for (const message of messages) {
        const { key, loggedAt = now } = message;
        const partition =
          message.partition ?? (key === undefined || key === null ? unkeyed : partitionOfKey(key, partitions));
        if (!Number.isInteger(partition) || partition < 0 || partition >= partitions) {
          throw invalid(`"${topic}" has no partition ${partition}.`, `Give one from 0 to ${partitions - 1}, or none.`);
        }
        if (!Number.isInteger(loggedAt) || loggedAt < -1 || loggedAt >= 2 ** 52) {
          throw invalid(`Kafka can't log a record at the time ${loggedAt}.`, "Give whole milliseconds since 1970.");
        }
        while (bytes >= kafkaLimits.produceBytesMax || !add(partition, message, loggedAt)) await send();
      }
    }
    await send(beside);
    await sending;
  } finally {
    // An abort mustn't overtake the write that opens the transaction.
    await sending.catch(() => {});
  }
}
