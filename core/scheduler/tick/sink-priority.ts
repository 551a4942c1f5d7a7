import type { Clock } from "../../base/clock.ts";
import { limits } from "../../base/limits.ts";
import { Timer } from "../../base/timer.ts";

/** Makes one delivery to a sink, by calling `deliver`. */
type Prioritised = (deliver: () => Promise<void>) => Promise<void>;

/**
 * Pauses a process's ticks and pushes briefly while a sink takes a delivery.
 *
 * A delivery is several round trips on the thread that runs the ticks. Without the pause each reply would wait behind a
 * tick, whose results could not leave before the next delivery anyway. The first delivery to end also ends the pause, so a
 * quick sink never waits for a slower one that began with it.
 */
export class SinkPriority {
  readonly #clock: Clock;
  readonly #timer: Timer;
  /** Undefined unless it is paused. */
  #deferred: Set<() => void> | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#timer = new Timer(clock, () => this.#resume());
  }

  /** One sink's way to deliver. A sink that keeps outlasting the pause gets none, until it is quick again. */
  forSink(): Prioritised {
    let slowInARow = 0;
    return async (deliver) => {
      const began = this.#clock.now();
      if (slowInARow < limits.slowDeliveriesMax) this.#pause();
      try {
        await deliver();
      } finally {
        slowInARow = this.#clock.now() - began > limits.deliveryPauseMsMax ? slowInARow + 1 : 0;
        this.#resume();
      }
    };
  }

  /** Says whether there is a pause. If so, `goOn` is called once when it ends. */
  defers(goOn: () => void): boolean {
    this.#deferred?.add(goOn);
    return this.#deferred !== undefined;
  }

  /** Resolves when the present pause has ended, if there is one. */
  resumed(): Promise<void> {
    return new Promise((resolve) => {
      if (!this.defers(resolve)) resolve();
    });
  }

  #pause(): void {
    this.#deferred ??= new Set();
    this.#timer.setWithin(limits.deliveryPauseMsMax);
  }

  #resume(): void {
    const deferred = this.#deferred ?? [];
    this.#deferred = undefined;
    this.#timer.cancel();
    for (const goOn of deferred) goOn();
  }
}
