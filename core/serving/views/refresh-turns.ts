import { Semaphore } from "async-mutex";
import type { Clock } from "../../base/clock.ts";
import { limits } from "../../base/limits.ts";

/**
 * Has a process's views refresh a few at a time. If all did at once, as when a thousand start, each statement of each
 * refresh would queue behind one of every other's.
 */
export class RefreshTurns {
  readonly #clock: Clock;
  readonly #turns = new Semaphore(limits.viewTurnsAtOnce);

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Work that is slow goes on, but gives up its turn. */
  async take<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const ended = new AbortController();
    await new Promise<void>((begin) => {
      void this.#turns.runExclusive(() => {
        begin();
        return this.#clock.sleep(limits.viewTurnMsMax, ended.signal);
      });
    });
    try {
      signal.throwIfAborted();
      return await work();
    } finally {
      ended.abort();
    }
  }
}
