import { setImmediate } from "node:timers/promises";
import { Alarm } from "../../base/alarm.ts";
import type { Clock } from "../../base/clock.ts";
import { limits } from "../../base/limits.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import { resultsSource } from "../../catalog/job/result-changes.ts";
import type { Draft, Snapshot } from "../../catalog/snapshot.ts";
import type { WatchContext } from "../../catalog/watch.ts";
import type { Arrival } from "../../storage/source/head/head-read.ts";
import { Multimap } from "./multimap.ts";
import { ResultFeed } from "./result-feed.ts";
import { SinkPriority } from "./sink-priority.ts";

/** One part of a tick's commit: what a head has read, what a job has made of it, or how far a sink has come. */
export interface TickWriter {
  /** The streams that it reads or follows. Whatever their heads have read is committed with it. */
  readonly streams: readonly string[];
  /** For a job that reads others: how many come before it. Their changes are written first. */
  readonly depth?: number;
  /** The jobs that must be in the same tick, since one has the other's unpublished changes. */
  related?(): readonly TickWriter[];
  /** If it throws, its own writes are taken back, and the others go ahead. */
  write(draft: Draft): void;
  committed?(snapshot: Snapshot): void;
  /** Its writes may or may not have been committed. */
  failed?(error: unknown): void;
}

export interface Head extends TickWriter {
  /** Whether it has anything to commit. */
  readonly hasStaged: boolean;
}

export interface Subscriber extends TickWriter {
  receive(arrival: Arrival): void;
}

interface Waiter {
  resolve(): void;
  reject(error: unknown): void;
}

/**
 * The process's one scheduler of live work. It gives each record that a head reads to every job and view on its stream,
 * and then commits all of their writes together. That commit is a tick. It costs what changed, however many streams and
 * jobs there are.
 */
export class Ticker {
  readonly sinkPriority: SinkPriority;
  readonly #catalog: Catalog;
  readonly #clock: Clock;
  readonly #heads = new Multimap<Head>();
  readonly #subscribers = new Multimap<Subscriber>();
  readonly #feeds = new Map<string, ResultFeed>();
  readonly #urgent = new Set<TickWriter>();
  /** Oldest first. */
  readonly #waiting = new Set<TickWriter>();
  readonly #alarm = new Alarm();
  #waiters = new Map<TickWriter, Waiter[]>();
  #members = 0;
  #isRunning = false;
  #tickedAt = -Infinity;
  #ownStamp = -1;

  constructor({ catalog, clock }: WatchContext) {
    this.#catalog = catalog;
    this.#clock = clock;
    this.sinkPriority = new SinkPriority(clock);
  }

  /** How many times longer each periodic check waits in this process, so that all of them together cost the same. */
  get slowdown(): number {
    return Math.max(this.#members / limits.membersAtFullPace, 1);
  }

  /** Each commit syncs the disk, so a process with many members gathers more of their writes into one. */
  get #unhurriedMs(): number {
    return Math.min(limits.unhurriedTickMs * this.slowdown, limits.unhurriedTickMsMax);
  }

  /** Each of these two gives the way to leave again. */
  addHead(head: Head): () => void {
    return this.#join(this.#heads, head);
  }

  subscribe(subscriber: Subscriber): () => void {
    return this.#join(this.#subscribers, subscriber);
  }

  /** The head must have staged it, so that it is in the same commit as what the subscribers make of it. */
  deliver(arrival: Arrival): void {
    for (const subscriber of this.#subscribers.of(arrival.stream)) subscriber.receive(arrival);
  }

  /** The feed of a job's changes. It is forgotten only with the ticker, so it is not for views. */
  feedOf(job: string): ResultFeed {
    const feed = this.#feeds.get(job) ?? new ResultFeed(resultsSource(job));
    this.#feeds.set(job, feed);
    return feed;
  }

  /** Whether a snapshot was made by a tick of this process. */
  hasMade(snapshot: Snapshot): boolean {
    return snapshot.stamp === this.#ownStamp;
  }

  /** Asks for a tick at once, for a writer that something is waiting for. */
  now(writer: TickWriter): void {
    this.#urgent.add(writer);
    this.#alarm.ring();
    this.#start();
  }

  /** Asks for a place in some tick soon. Such writers share a fixed rate, so with a thousand each waits longer. */
  soon(writer: TickWriter): void {
    this.#waiting.add(writer);
    this.#start();
  }

  /** Asks for a tick at once, and waits for it. */
  flush(writer: TickWriter): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#waiters.set(writer, [...(this.#waiters.get(writer) ?? []), { resolve, reject }]);
      this.now(writer);
    });
  }

  #join<Writer extends TickWriter>(members: Multimap<Writer>, writer: Writer): () => void {
    members.add(writer.streams, writer);
    this.#members++;
    return () => {
      members.delete(writer.streams, writer);
      this.#members--;
      this.withdraw(writer);
    };
  }

  /** Takes back a request that `soon` has made. */
  withdraw(writer: TickWriter): void {
    this.#waiting.delete(writer);
    if (this.#waiting.size === 0) this.#alarm.ring();
  }

  #start(): void {
    if (this.#isRunning) return;
    this.#isRunning = true;
    void this.#run();
  }

  async #run(): Promise<void> {
    while (this.#urgent.size + this.#waiting.size > 0) {
      await this.#waitUntilDue();
      if (this.#urgent.size + this.#waiting.size > 0) await this.#tick();
    }
    this.#isRunning = false;
  }

  async #waitUntilDue(): Promise<void> {
    const clock = this.#clock;
    this.#alarm.reset();
    if (this.#urgent.size === 0) await this.#alarm.wait(clock, this.#unhurriedMs);
    const restMs = Math.min(this.#tickedAt + limits.tickMsMin - clock.now(), limits.tickMsMin);
    if (restMs > 0) await clock.sleep(restMs);
    await this.sinkPriority.resumed();
    // Warm operators end within this turn of the event loop, and a view's clients are written to before the disk is.
    await setImmediate();
  }

  async #tick(): Promise<void> {
    const sinceLastMs = Math.abs(this.#clock.now() - this.#tickedAt);
    this.#tickedAt = this.#clock.now();
    const waiters = this.#waiters;
    this.#waiters = new Map();
    const writers = this.#takeRequests(sinceLastMs);
    const errors = new Map<TickWriter, unknown>();
    let snapshot: Snapshot | undefined;
    try {
      ({ snapshot } = await this.#catalog.commit((draft) => this.#writeAll(draft, writers, errors)));
    } catch (error) {
      this.#addRelated(writers);
      for (const writer of writers) errors.set(writer, error);
    }
    this.#ownStamp = -1;
    this.#failSubscribers(writers, errors);
    for (const writer of writers) {
      if (snapshot && !errors.has(writer)) writer.committed?.(snapshot);
      else writer.failed?.(errors.get(writer));
      for (const { resolve, reject } of waiters.get(writer) ?? []) {
        if (errors.has(writer)) reject(errors.get(writer));
        else resolve();
      }
    }
  }

  /** A head that fails drops all that it has staged, and some of that may have gone to jobs that joined during the commit. */
  #failSubscribers(writers: Set<TickWriter>, errors: Map<TickWriter, unknown>): void {
    for (const [writer, error] of errors) {
      const read = writer.streams.filter((stream) => this.#heads.of(stream).includes(writer as Head));
      for (const subscriber of read.flatMap((stream) => this.#subscribers.of(stream))) {
        writers.add(subscriber);
        errors.set(subscriber, error);
      }
    }
  }

  /** All of the urgent writers, and as many of the others as their rate allows. */
  #takeRequests(sinceLastMs: number): Set<TickWriter> {
    const writers = new Set(this.#urgent);
    this.#urgent.clear();
    let room = Math.ceil((Math.min(sinceLastMs, this.#unhurriedMs) * limits.unhurriedWritesPerSecond) / 1000) || 1;
    for (const writer of this.#waiting) {
      if (room-- === 0) break;
      writers.add(writer);
    }
    for (const writer of writers) this.#waiting.delete(writer);
    return writers;
  }

  /**
   * Adds the heads that have read anything for these writers, those heads' subscribers, and so on. A job's results can
   * say which records they include only if all of those are committed together.
   */
  #addRelated(writers: Set<TickWriter>): Head[] {
    const heads = new Set<Head>();
    for (const writer of writers) {
      for (const other of writer.related?.() ?? []) writers.add(other);
      for (const head of writer.streams.flatMap((stream) => this.#heads.of(stream))) {
        if (!head.hasStaged || heads.has(head)) continue;
        heads.add(head);
        writers.add(head);
        for (const subscriber of head.streams.flatMap((stream) => this.#subscribers.of(stream)))
          writers.add(subscriber);
      }
    }
    for (const writer of writers) this.#waiting.delete(writer);
    return [...heads];
  }

  /** Heads write first. A subscriber that was given records which can't be committed has failed with them. */
  #writeAll(draft: Draft, writers: Set<TickWriter>, errors: Map<TickWriter, unknown>): void {
    this.#ownStamp = draft.stamp;
    const heads = this.#addRelated(writers);
    const upstreamFirst = [...writers].sort((a, b) => (a.depth ?? 0) - (b.depth ?? 0));
    for (const writer of new Set([...heads, ...upstreamFirst])) {
      if (!this.#waiters.has(writer)) this.#urgent.delete(writer);
      if (errors.has(writer)) continue;
      try {
        draft.attempt(() => writer.write(draft));
      } catch (error) {
        const given = heads.includes(writer as Head)
          ? writer.streams.flatMap((stream) => this.#subscribers.of(stream))
          : [];
        for (const failed of [writer, ...given]) errors.set(failed, error);
      }
    }
  }
}
