import { ContinuumError, isKind } from "../../core/errors.ts";
import { byAddress, type Cluster } from "./cluster.ts";
import { kafkaLimits } from "./limits.ts";
import { codes, Refusal, refuseUnlessZero } from "./protocol/error-codes.ts";
import type { Request } from "./protocol/wire.ts";
import {
  addPartitions,
  commitTransaction,
  findCoordinator,
  initProducer,
  type PartitionBatch,
  produce,
} from "./protocol/writing.ts";
import type { BatchBuilder, Producer } from "./records/batch-builder.ts";

/** One transaction on one topic. It begins at the first `write`, and takes one call at a time. */
export class Transaction {
  readonly #cluster: Cluster;
  readonly #id: string;
  readonly #topic: string;
  readonly #sequences = new Map<number, number>();
  #coordinator: string | undefined;
  #producer: Producer | undefined;

  constructor(cluster: Cluster, transactionalId: string, topic: string) {
    this.#cluster = cluster;
    this.#id = transactionalId;
    this.#topic = topic;
  }

  async write(builders: ReadonlyMap<number, BatchBuilder>): Promise<void> {
    if (builders.size === 0) return;
    this.#producer ??= await this.#newEpoch();
    const producer = this.#producer;
    const added = [...builders.keys()].filter((partition) => !this.#sequences.has(partition));
    if (added.length > 0) await this.#coordinate(addPartitions(this.#id, producer, this.#topic, added));
    const unsent = new Set<PartitionBatch>();
    for (const [partition, builder] of builders) {
      const sequence = this.#sequences.get(partition) ?? 0;
      this.#sequences.set(partition, sequence + builder.count);
      unsent.add({ partition, batch: builder.finish(producer, sequence) });
    }
    // A batch sent twice is stored once, since it has the same sequence number.
    await this.#cluster.retrying(() => this.#produce(unsent));
  }

  async commit(): Promise<void> {
    if (!this.#producer) return;
    try {
      await this.#coordinate(commitTransaction(this.#id, this.#producer));
    } catch (cause) {
      if (!isKind(cause, "unavailable")) throw cause;
      throw new ContinuumError("unavailable", {
        problem: `${cause.problem} The append to "${this.#topic}" is either whole or absent.`,
        remedy: "See which it is before you repeat it.",
        cause,
      });
    }
  }

  /**
   * Aborts the transaction unless it was committed, and waits for its markers, so that a read which follows
   * sees the outcome. Gives false if the cluster didn't answer: its own timeout then ends the transaction.
   */
  async settle(): Promise<boolean> {
    if (!this.#producer) return true;
    return this.#newEpoch().then(
      () => true,
      () => false,
    );
  }

  #newEpoch(): Promise<Producer> {
    const { transactionTimeout = kafkaLimits.transactionMsDefault } = this.#cluster.options;
    return this.#coordinate(initProducer(this.#id, transactionTimeout));
  }

  #coordinate<Reply>(request: Request<Reply>): Promise<Reply> {
    return this.#cluster.retrying(async () => {
      this.#coordinator ??= await this.#cluster.askAny(findCoordinator(this.#id));
      return this.#cluster.ask(this.#coordinator, request).catch((error: unknown) => {
        if (!(error instanceof Refusal && error.code === codes.concurrentTransactions)) this.#coordinator = undefined;
        throw error;
      });
    });
  }

  async #produce(unsent: Set<PartitionBatch>): Promise<void> {
    const action = `append to "${this.#topic}"`;
    const leaders = (await this.#cluster.layout(this.#topic))?.leaders;
    const routed = [...unsent].map((item) => ({ item, address: leaders?.[item.partition]?.address }));
    const outcomes = await Promise.allSettled(
      [...byAddress(routed)].map(async ([address, group]) => {
        if (address === undefined) throw new Refusal(leaders ? codes.leaderNotAvailable : codes.unknownTopic, action);
        const items = group.map(({ item }) => item);
        const results = await this.#cluster.ask(address, produce(this.#id, this.#topic, items), "produce");
        let failure = 0;
        for (const item of items) {
          const code = results.get(item.partition) ?? codes.unknownTopic;
          if (code === 0 || code === codes.duplicateSequence) unsent.delete(item);
          else failure = code;
        }
        refuseUnlessZero(failure, action);
      }),
    );
    const failed = outcomes.find((outcome) => outcome.status === "rejected");
    if (!failed) return;
    this.#cluster.forget(this.#topic);
    throw failed.reason;
  }
}
