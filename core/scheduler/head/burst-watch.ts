import type { Clock } from "../../base/clock.ts";
import { limits } from "../../base/limits.ts";
import { size } from "../../base/time/ranges.ts";
import type { Span } from "../../catalog/offsets.ts";

/** A burst goes on until the rate is this far under the one that began it, so that a steady rate keeps to one path. */
const endingShare = 0.75;

/**
 * Tells when a stream's new records come too fast for JavaScript to take one by one. DuckDB then decodes them a few times
 * a second, and jobs take them in by refreshes, as they do a backlog's.
 */
export class BurstWatch {
  readonly #clock: Clock;
  #state: "calm" | "beginning" | "bursting" = "calm";
  /** While it is calm, `#offsetsRead` counts from this time. In a burst, it is the time of the last checkpoint. */
  #since = -Infinity;
  #offsetsRead = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** For a head that follows its log: whether these unread spans, with what it has read lately, begin a burst. */
  begins(unread: readonly Span[]): boolean {
    if (Math.abs(this.#clock.now() - this.#since) >= limits.burstEveryMs) this.#restart();
    if (this.#offsetsRead + size(unread) > limits.burstOffsetsMin) this.#state = "beginning";
    return this.#state === "beginning";
  }

  /** For spans that have been read one record at a time. */
  noteRead(spans: readonly Span[]): void {
    this.#offsetsRead += size(spans);
  }

  /** For a head that has taken a checkpoint: whether it should read these unread spans in bulk. */
  isBurst(unread: readonly Span[]): boolean {
    // A slow turn finds more offsets at the same rate.
    const periods = Math.max((this.#clock.now() - this.#since) / limits.burstEveryMs, 1);
    const offsetsMin = {
      calm: limits.burstOffsetsMin,
      beginning: 0,
      bursting: limits.burstOffsetsMin * endingShare * periods,
    }[this.#state];
    this.#state = size(unread) > offsetsMin ? "bursting" : "calm";
    this.#restart();
    return this.#state === "bursting";
  }

  #restart(): void {
    this.#since = this.#clock.now();
    this.#offsetsRead = 0;
  }
}
