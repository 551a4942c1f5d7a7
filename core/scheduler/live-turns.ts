import { Semaphore } from "async-mutex";
import type { Clock } from "../base/clock.ts";
import { limits } from "../base/limits.ts";

/**
 * Has a process's busy streams read a few at a time. If all read at once, each statement of each read and refresh
 * would queue behind one of every other's. This way a stream waits once, before it looks at its log, and what it then
 * finds goes straight through to the results. Busy views take turns in the same way, apart from the streams.
 */
export class LiveTurns {
  readonly #clock: Clock;
  readonly #turns = new Semaphore(limits.liveTurnsAtOnce);

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Work that is slow goes on, but gives up its turn. */
  async take<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const ended = new AbortController();
    await new Promise<void>((begin) => {
      void this.#turns.runExclusive(() => {
        begin();
        return this.#clock.sleep(limits.liveTurnMsMax, ended.signal);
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
