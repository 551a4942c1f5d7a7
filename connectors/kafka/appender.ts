import { randomUUID } from "node:crypto";
import type { Cluster } from "./cluster.ts";
import { ensureTopic } from "./ensure-topic.ts";
import { Transaction } from "./transaction.ts";
import { type Batches, writeAll } from "./write-all.ts";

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
    const { leaders } = await ensureTopic(this.#cluster, topic);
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
}
