import { randomUUID } from "node:crypto";
import { invalid } from "../../core/errors.ts";
import type { Message } from "../../core/ports/log.ts";
import type { Cluster } from "./cluster.ts";
import { kafkaLimits } from "./limits.ts";
import { codes, Refusal } from "./protocol/error-codes.ts";
import { createTopic, type Layout } from "./protocol/topics.ts";
import { BatchBuilder } from "./records/batch-builder.ts";
import { partitionOfKey } from "./records/partition-of-key.ts";
import { Transaction } from "./transaction.ts";

type Batches = AsyncIterable<readonly Message[]> | Iterable<readonly Message[]>;

/** Writes each append as one transaction. */
export class Appender {
  readonly #cluster: Cluster;
  /** A cluster remembers each transactional id for days, so ours are used again. */
  readonly #spareIds: string[] = [];
  readonly #open = new Set<Transaction>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  async append(topic: string, batches: Batches): Promise<void> {
    const { leaders } = await this.#ensureTopic(topic);
    const id = this.#spareIds.pop() ?? `${this.#cluster.options.clientId ?? "continuum"}-${randomUUID()}`;
    const transaction = new Transaction(this.#cluster, id, topic);
    this.#open.add(transaction);
    try {
      await writeAll(transaction, topic, leaders.length, batches);
      await transaction.commit();
    } finally {
      if (await transaction.settle()) this.#spareIds.push(id);
      this.#open.delete(transaction);
    }
  }

  /** A transaction left open would hold back every reader of its partitions until it timed out. */
  async abortAll(): Promise<void> {
    await Promise.all([...this.#open].map((transaction) => transaction.settle()));
  }

  #ensureTopic(topic: string): Promise<Layout> {
    const cluster = this.#cluster;
    return cluster.retrying(async () => {
      const { layout, controller } = await cluster.refresh(topic);
      if (layout) return layout;
      const request = createTopic(topic, cluster.options.partitions ?? -1, cluster.options.replicationFactor ?? -1);
      await (controller ? cluster.ask(controller, request) : cluster.askAny(request));
      const created = (await cluster.refresh(topic)).layout;
      if (!created) throw new Refusal(codes.unknownTopic, `append to "${topic}"`);
      return created;
    });
  }
}

/** Encodes one round of batches while the round before is on its way. */
async function writeAll(transaction: Transaction, topic: string, partitions: number, batches: Batches): Promise<void> {
  const unkeyed = Math.floor(Math.random() * partitions);
  let builders = new Map<number, BatchBuilder>();
  let bytes = 0;
  let sending = Promise.resolve();
  const send = async (): Promise<void> => {
    await sending;
    sending = transaction.write(builders);
    // Its failure is met at the next send.
    sending.catch(() => {});
    builders = new Map();
    bytes = 0;
  };
  const add = (partition: number, message: Message, time: number): boolean => {
    const builder = builders.get(partition) ?? new BatchBuilder();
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
    await send();
    await sending;
  } finally {
    // An abort mustn't overtake the write that opens the transaction.
    await sending.catch(() => {});
  }
}
