import type { Clock } from "../../base/clock.ts";
import { limits } from "../../base/limits.ts";
import type { Span } from "../../catalog/offsets.ts";

/** A burst goes on until the rate is this far under the one that began it, so that a steady rate keeps to one path. */
const endingShare = 0.75;

/**
 * Tells when a stream's new records come too fast for JavaScript to take one by one. DuckDB then decodes them a few times
 * a second, and jobs take them in by refreshes, as they do a backlog's.
 */
export class BurstWatch {
  readonly #clock: Clock;
  #isInBurst = false;
  #periodBegan = -Infinity;
  #offsetsInPeriod = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Whether the head should read these unread spans in bulk. */
  isBurst(unread: readonly Span[]): boolean {
    if (Math.abs(this.#clock.now() - this.#periodBegan) >= limits.burstEveryMs) {
      this.#periodBegan = this.#clock.now();
      this.#offsetsInPeriod = 0;
    }
    const offsetsMin = limits.burstOffsetsMin * (this.#isInBurst ? endingShare : 1);
    this.#isInBurst = this.#offsetsInPeriod + lengthOf(unread) > offsetsMin;
    return this.#isInBurst;
  }

  /** For spans that have been read one record at a time. */
  noteRead(spans: readonly Span[]): void {
    this.#offsetsInPeriod += lengthOf(spans);
  }
}

function lengthOf(spans: readonly Span[]): number {
  return spans.reduce((sum, { from, to }) => sum + to - from, 0);
}
