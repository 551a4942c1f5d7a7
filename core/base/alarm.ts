import type { Clock } from "./clock.ts";

/** Aborting without a reason makes a new error each time, whose stack costs more than a small tick does. */
const woken = new Error("The wait has ended.");

/** Wakes a loop that waits for work. A ring while nobody waits ends the next wait at once, so none is missed. */
export class Alarm {
  #hasRung = false;
  #wake: (() => void) | undefined;

  readonly ring = (): void => {
    this.#hasRung = true;
    this.#wake?.();
  };

  /** Forgets any ring that has not ended a wait yet. */
  reset(): void {
    this.#hasRung = false;
  }

  /** Waits for a ring, for `signal`, or for at most `ms`, which may be Infinity. One caller may wait at a time. */
  wait(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
    return this.waitBeside(ms === Infinity ? undefined : (ended) => clock.sleep(ms, ended), signal);
  }

  /** The same, where the time limit is some other wait. That is told to stop if the alarm rings first. */
  async waitBeside(other: ((ended: AbortSignal) => Promise<void>) | undefined, signal?: AbortSignal): Promise<void> {
    if (!this.#hasRung && !signal?.aborted) {
      signal?.addEventListener("abort", this.ring);
      await (other ? other(this.#signalOfRing()) : this.#nextRing());
      signal?.removeEventListener("abort", this.ring);
    }
    this.#wake = undefined;
    this.#hasRung = false;
  }

  #nextRing(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  #signalOfRing(): AbortSignal {
    const ended = new AbortController();
    this.#wake = () => ended.abort(woken);
    return ended.signal;
  }
}
