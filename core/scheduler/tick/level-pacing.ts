import type { Ranges } from "../../base/time/ranges.ts";
import { allTime, union } from "../../base/time/ranges.ts";
import type { JobSpec, Level } from "../../builder/job.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { levelTimes, paceOf, restMs } from "../freshness.ts";

/** When each of a job's freshness levels may next publish what its ticks have changed. */
export class LevelPacing {
  readonly #job: JobSpec;
  readonly #publishedAt: number[];
  readonly #hasNews: boolean[];
  #isHurried = false;

  /** `refreshedAt` has the time of each level's last refresh. */
  constructor(job: JobSpec, refreshedAt: readonly number[]) {
    this.#job = job;
    this.#publishedAt = [...refreshedAt];
    this.#hasNews = job.levels.map(() => false);
  }

  noteNews(): void {
    this.#hasNews.fill(true);
  }

  /** Makes every level due, until they have published. */
  hurry(): void {
    this.#isHurried = this.#hasNews.includes(true);
  }

  /** How long until some level is due. That is zero or less if one is now, and Infinity if none has news. */
  waitMs(now: number): number {
    return Math.min(...this.#job.levels.map((_, level) => this.#waitMsOf(level, now)));
  }

  /** The output times of the levels that are due. Those levels count as published. */
  takeDue(snapshot: Snapshot, now: number): Ranges {
    const isDue = this.#job.levels.map((_, level) => this.#waitMsOf(level, now) <= 0);
    for (const level of isDue.keys()) {
      if (!isDue[level]) continue;
      this.#publishedAt[level] = now;
      this.#hasNews[level] = false;
    }
    this.#isHurried = false;
    return isDue.includes(false)
      ? union(...levelTimes(snapshot, this.#job).filter((_, level) => isDue[level]))
      : [allTime];
  }

  /** The levels that were not due had no changes to hold back, so they were published too. */
  noteAllPublished(): void {
    this.#hasNews.fill(false);
  }

  #waitMsOf(level: number, now: number): number {
    if (!this.#hasNews[level]) return Infinity;
    if (this.#isHurried) return 0;
    return restMs(this.#publishedAt[level] ?? -Infinity, paceOf(this.#job.levels[level] as Level), now);
  }
}
