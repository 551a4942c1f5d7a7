import { Alarm } from "./alarm.ts";
import type { Clock } from "./clock.ts";

/** Calls a function once, at the earliest of the times that it has been set for. */
export class Timer {
  readonly #clock: Clock;
  readonly #onTime: () => void;
  #set: { readonly at: number; readonly alarm: Alarm } | undefined;

  constructor(clock: Clock, onTime: () => void) {
    this.#clock = clock;
    this.#onTime = onTime;
  }

  setWithin(ms: number): void {
    const at = this.#clock.now() + ms;
    if (this.#set && this.#set.at <= at + 1) return;
    this.cancel();
    const set = { at, alarm: new Alarm() };
    this.#set = set;
    void set.alarm.wait(this.#clock, Math.ceil(ms)).then(() => {
      if (this.#set !== set) return;
      this.#set = undefined;
      this.#onTime();
    });
  }

  cancel(): void {
    this.#set?.alarm.ring();
    this.#set = undefined;
  }
}
