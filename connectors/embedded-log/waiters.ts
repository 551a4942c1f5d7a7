import { listenToBell } from "../sqlite/bell.ts";
import type { SqliteFile } from "../sqlite/sqlite-file.ts";
import { allEnds, findTopic, storedName } from "./log-tables.ts";

const timerMsMax = 2 ** 31 - 1;

interface Waiter {
  readonly ends: ReadonlyMap<number, number>;
  wake(): void;
}

/**
 * Those who wait for records in one log. They share one look at it, which ends at once unless another connection has
 * committed, and then takes one query for all topics.
 */
export class Waiters {
  readonly #bellPath: string;
  readonly #file: () => Promise<SqliteFile>;
  readonly #byTopic = new Map<string, Set<Waiter>>();
  #stopListening: (() => void) | undefined;
  /** The file's data version at the last look. */
  #version: number | undefined;

  constructor(bellPath: string, file: () => Promise<SqliteFile>) {
    this.#bellPath = bellPath;
    this.#file = file;
  }

  wait(topic: string, ends: ReadonlyMap<number, number>, timeoutMs: number, signal: AbortSignal): Promise<void> {
    this.#stopListening ??= listenToBell(this.#bellPath, { onHint: () => this.#look() });
    const name = storedName(topic);
    const waiters = this.#byTopic.get(name) ?? new Set();
    this.#byTopic.set(name, waiters);
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal.removeEventListener("abort", wake);
        if (waiters.delete(waiter) && waiters.size === 0) this.#byTopic.delete(name);
        resolve();
      };
      const waiter = { ends, wake };
      const timer = setTimeout(wake, Math.min(timeoutMs, timerMsMax));
      signal.addEventListener("abort", wake);
      // It is listed before its topic is looked at, so no commit can fall between the two.
      waiters.add(waiter);
      this.lookAt(topic);
    });
  }

  /** Call it after each append of this connection's own, since those don't change the data version. */
  lookAt(topic: string): void {
    const name = storedName(topic);
    if (!this.#byTopic.has(name)) return;
    void this.#read((file) => this.#wakeWithNews(name, findTopic(file, topic)?.partitions.map(({ end }) => end) ?? []));
  }

  /** Wakes everyone and stops listening, because the file was closed or replaced. */
  reset(): void {
    this.#stopListening?.();
    this.#stopListening = undefined;
    this.#version = undefined;
    for (const waiters of this.#byTopic.values()) for (const waiter of waiters) waiter.wake();
  }

  #look(): void {
    if (this.#byTopic.size === 0) return;
    void this.#read((file) => {
      const version = file.dataVersion();
      if (version === this.#version) return;
      for (const [name, ends] of allEnds(file)) this.#wakeWithNews(name, ends);
      this.#version = version;
    });
  }

  #wakeWithNews(name: string, ends: readonly number[]): void {
    for (const waiter of this.#byTopic.get(name) ?? []) {
      // A caller that knows no partitions yet is waiting for the topic's first record.
      const unlisted = waiter.ends.size === 0 ? 0 : Infinity;
      if (ends.some((end, partition) => end > (waiter.ends.get(partition) ?? unlisted))) waiter.wake();
    }
  }

  async #read(look: (file: SqliteFile) => void): Promise<void> {
    try {
      const file = await this.#file();
      await file.read(() => look(file));
    } catch {
      // The caller's own `describe` reports a failure. Here it only means that the next look must be a whole one.
      this.#version = undefined;
    }
  }
}
