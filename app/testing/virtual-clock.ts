import { systemClock } from "../../connectors/system-clock/system-clock.ts";
import type { Clock } from "../../core/base/clock.ts";
import type { CheckedDuration } from "../../core/base/time/checked-duration.ts";
import { type Duration, parseDuration } from "../../core/base/time/duration.ts";
import { type Instant, parseInstant } from "../../core/base/time/instant.ts";

/** A clock that moves only when told to. */
export class VirtualClock implements Clock {
  #now: number;
  readonly #sleepers = new Map<AbortController, number>();

  /** By default it starts at the real time. */
  constructor(start: Instant = "now") {
    this.#now = parseInstant(start, systemClock.now(), "The clock's start");
  }

  now(): number {
    return this.#now;
  }

  /** Also ends after that much real time, so that a retry never hangs a test that isn't moving the clock. */
  async sleep(ms: number, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) return;
    const woken = new AbortController();
    const wake = (): void => woken.abort();
    this.#sleepers.set(woken, this.#now + ms);
    signal?.addEventListener("abort", wake);
    await systemClock.sleep(ms, woken.signal);
    signal?.removeEventListener("abort", wake);
    this.#sleepers.delete(woken);
  }

  advance<D extends Duration>(duration: CheckedDuration<D>): void {
    this.set(this.#now + parseDuration(duration, "The step of the clock"));
  }

  set(time: Instant): void {
    this.#now = parseInstant(time, this.#now, "The clock's time");
    for (const [woken, at] of this.#sleepers) if (at <= this.#now) woken.abort();
  }
}
