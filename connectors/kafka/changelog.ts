import { createHash } from "node:crypto";
import { settleAll } from "../../core/base/concurrency.ts";
import { ContinuumError } from "../../core/base/errors.ts";
import { toJson } from "../../core/base/schema/values.ts";
import { encodeHeaders } from "../../core/ports/headers.ts";
import type { Message } from "../../core/ports/log.ts";
import type { Change, Delivery, Sink } from "../../core/ports/sink.ts";
import { Cluster } from "./cluster.ts";
import { ensureTopic } from "./ensure-topic.ts";
import type { KafkaOptions } from "./options.ts";
import type { Layout } from "./protocol/topics.ts";
import { lastValue, liveKeys } from "./read-back.ts";
import { BatchBuilder, bytesAlone } from "./records/batch-builder.ts";
import { SizeLimit } from "./size-limit.ts";
import { Transaction } from "./transaction.ts";
import { writeAll } from "./write-all.ts";

const compacted = { "cleanup.policy": "compact" };
/** Compaction leaves the newest segment alone, so small ones keep a topic of cursors small. */
const cursorConfigs = { ...compacted, "segment.bytes": String(8 * 2 ** 20) };

/** A cursor holds for one incarnation of the topic, so that one which is created again is filled again. */
interface Progress {
  readonly topicId: string;
  readonly cursor: string;
  /** The highest `max.message.bytes` that the sink has written under. */
  readonly bytesEverAllowed?: number | undefined;
}

/**
 * A delivery is one transaction of three round trips: join the partitions, write, commit. The cursor is a record
 * in a topic of the sink's own. As a consumer group's offset it would cost two more, and expire when idle.
 */
export class Changelog<R> implements Sink<R> {
  readonly #cluster: Cluster;
  readonly #topic: string;
  readonly #layout: Layout;
  /** The transactional id, and the name of the topic of cursors. */
  readonly #name: string;
  /** Marks this sink's records, so that a reset deletes nobody else's. */
  readonly #mark: readonly [name: string, value: string];
  readonly #headers: NonNullable<Message["headers"]>;
  readonly #headerBytes: number;
  readonly #transaction: Transaction;
  readonly #limit: SizeLimit;
  #cursor: string | undefined;

  private constructor(cluster: Cluster, topic: string, layout: Layout, id: string) {
    const digest = createHash("sha256").update(`${id}\0${topic}`).digest("hex").slice(0, 20);
    this.#cluster = cluster;
    this.#topic = topic;
    this.#layout = layout;
    this.#name = `continuum-sink-${digest}`;
    this.#mark = ["continuum-sink", digest];
    this.#headers = Object.freeze([this.#mark]);
    this.#headerBytes = encodeHeaders(this.#headers).length;
    this.#transaction = new Transaction(cluster, this.#name, topic);
    this.#limit = new SizeLimit(cluster, topic);
  }

  static async open<R>(options: KafkaOptions, topic: string, id: string): Promise<Changelog<R>> {
    const cluster = new Cluster(options);
    try {
      const changelog = new Changelog<R>(cluster, topic, await ensureTopic(cluster, topic, compacted), id);
      await changelog.#takeOver();
      return changelog;
    } catch (error) {
      cluster.close();
      throw error;
    }
  }

  async cursor(): Promise<string | undefined> {
    return this.#cursor;
  }

  async deliver(delivery: Delivery<R>): Promise<void> {
    if (delivery.previous !== this.#cursor) throw this.#moved("has been written by another process");
    const { bytesAllowed, bytesEverAllowed } = this.#limit;
    const progress: Progress = { topicId: this.#layout.id, cursor: delivery.cursor, bytesEverAllowed };
    const builder = new BatchBuilder();
    builder.add({ key: this.#topic, value: JSON.stringify(progress) }, Date.now());
    const beside = [{ topic: this.#name, builders: new Map([[0, builder]]) }];
    await settleAll([
      writeAll(this.#transaction, this.#topic, this.#layout.leaders.length, this.#messages(delivery), {
        beside,
        bytesAllowed,
      }),
      this.#checkIncarnation(),
    ]);
    delivery.signal.throwIfAborted();
    await this.#transaction.commit();
    this.#cursor = delivery.cursor;
  }

  async close(): Promise<void> {
    await this.#transaction.abort();
    this.#cluster.close();
  }

  /** The cursor is read only once the last owner is fenced, so nothing can move it afterwards. */
  async #takeOver(): Promise<void> {
    await settleAll<unknown>([ensureTopic(this.#cluster, this.#name, cursorConfigs, 1), this.#transaction.claim()]);
    const stored = await lastValue(this.#cluster, this.#name);
    const progress = stored === undefined ? undefined : (JSON.parse(stored) as Progress);
    const own = progress?.topicId === this.#layout.id ? progress : undefined;
    this.#cursor = own?.cursor;
    this.#limit.bytesEverAllowed = own?.bytesEverAllowed;
    await this.#limit.ask();
  }

  async *#messages({ reset, changes, refuse, signal }: Delivery<R>): AsyncIterable<Message[]> {
    const headers = this.#headers;
    const left = reset ? await liveKeys(this.#cluster, this.#topic, this.#mark, signal) : new Map<string, number>();
    for await (const batch of changes) {
      signal.throwIfAborted();
      if (left.size > 0) for (const { id } of batch) left.delete(id);
      yield await this.#messagesOf(batch, refuse);
    }
    yield [...left].map(([key, partition]) => ({ key, partition, value: null, headers }));
  }

  /** A batch's messages, less those that are too large for the topic. */
  async #messagesOf(batch: readonly Change<R>[], refuse: Delivery<R>["refuse"]): Promise<Message[]> {
    const limit = this.#limit;
    const headers = this.#headers;
    const sized = batch.map((change) => {
      const message = { key: change.id, value: change.kind === "delete" ? null : toJson(change.row), headers };
      return { change, message, bytes: bytesAlone(message, this.#headerBytes) };
    });
    // The limit may have been raised since we asked. One that was lowered fails the write, and we connect again.
    if (sized.some(({ bytes }) => !limit.admits(bytes))) await limit.ask();
    const messages: Message[] = [];
    for (const { change, message, bytes } of sized) {
      // If the topic has never had room for a key, it holds no such row to delete.
      const isNeedless = change.kind === "delete" && bytes > (limit.bytesEverAllowed ?? Infinity);
      if (limit.admits(bytes)) messages.push(message);
      else if (!isNeedless)
        refuse(change, `It takes ${bytes} bytes, and max.message.bytes of "${this.#topic}" is ${limit.bytesAllowed}.`);
    }
    return messages;
  }

  /** Writes go by name, so a broker would take them for a new topic that lacks all the earlier rows. */
  async #checkIncarnation(): Promise<void> {
    const { layout } = await this.#cluster.retrying(() => this.#cluster.refresh(this.#topic));
    if (layout?.id !== this.#layout.id) throw this.#moved("was deleted");
  }

  #moved(what: string): ContinuumError {
    return new ContinuumError("conflict", {
      problem: `The topic "${this.#topic}" ${what}.`,
      remedy: "The sink goes on from what the topic now holds.",
    });
  }
}
