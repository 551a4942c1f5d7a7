import { assert } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import type { ProcessStep } from "./step.ts";
import { entryAt, isTimerEntry, type PendingTimer, parseTimer, placeOf, splitTime } from "./timer-entries.ts";
import { KeyTimers } from "./timer-queue.ts";

/** One key's entries: read through from the cache on disk, and written back to it in bulk. */
export class KeyState {
  readonly key: string;
  readonly #cache: StateCache;
  readonly #values = new Map<string, string | null>();
  readonly #written = new Set<string>();
  readonly #timers: KeyTimers | undefined;

  constructor(step: ProcessStep, cache: StateCache, key: string) {
    this.#cache = cache;
    this.key = key;
    this.#timers = step.onTimer && new KeyTimers(cache, key);
  }

  get(name: string): string | null {
    const known = this.#values.get(name);
    if (known !== undefined) return known;
    const value = this.#cache.get(this.key, name) ?? null;
    if (this.#values.size >= limits.stateEntriesBuffered) this.flush();
    this.#values.set(name, value);
    return value;
  }

  set(name: string, value: string | null): void {
    if (this.#timers && isTimerEntry(name)) {
      const before = this.get(name);
      if (before !== null) this.#timers.remove(placeOf(name, before));
      if (value !== null) this.#timers.add(placeOf(name, value));
    }
    this.#values.set(name, value);
    this.#written.add(name);
    if (this.#values.size >= limits.stateEntriesBuffered) this.flush();
  }

  /** The key's next timer, if it fires before a time. */
  timerBefore(time: number): PendingTimer | undefined {
    const place = this.#timers?.first();
    if (place === undefined || splitTime(place)[0] >= time) return undefined;
    const entry = entryAt(place);
    const value = this.get(entry);
    assert(value !== null, "a timer in the queue is in the state");
    return parseTimer(entry, value);
  }

  flush(): void {
    for (const name of this.#written) this.#cache.set(this.key, name, this.#values.get(name) ?? null);
    this.#timers?.flush();
    this.#written.clear();
    this.#values.clear();
  }
}
