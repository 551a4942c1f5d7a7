import type { Ranges } from "../base/time/ranges.ts";
import { allTime, union } from "../base/time/ranges.ts";
import type { JobSpec, Level } from "../builder/job.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import type { Watched } from "../catalog/watch.ts";
import { changedSince } from "../catalog/watch.ts";
import { outputCellAt } from "../operators/common/analysis/output-windows.ts";
import { newestOf } from "./maintain-job.ts";

/**
 * A result is to follow its record within a freshness level's `every`. The stream's reader and the job may each wait
 * this share of that between their turns, which leaves the rest for the work itself.
 */
export const shareOfEvery = 0.4;

/** The output times of each freshness level. A window belongs to the youngest level that any of it is in. */
export function levelTimes(snapshot: Snapshot, job: JobSpec): Ranges[] {
  const newest = newestOf(snapshot, job);
  const edges = job.levels.map(({ ageMs }) => Math.max(outputCellAt(job.plan, newest - ageMs).from, allTime.from));
  return edges.map((from, at) =>
    union([{ from: at === edges.length - 1 ? allTime.from : from, to: edges[at - 1] ?? allTime.to }]),
  );
}

/** When one of a job's freshness levels is next to be refreshed. */
export class LevelSchedule {
  /** The least time between two of its refreshes. */
  readonly paceMs: number;
  readonly #watched: Watched;
  #refreshedAt = -Infinity;
  #hasChanged: (snapshot: Snapshot) => boolean;
  /** Whether its last refresh left bulk work undone. */
  #isBehind = false;

  constructor({ everyMs }: Level, watched: Watched) {
    this.paceMs = everyMs * shareOfEvery;
    this.#watched = watched;
    this.#hasChanged = changedSince(watched, undefined);
  }

  /** How long until it is due. That is zero or less if it is due now, and Infinity if it has nothing to do. */
  waitMs(snapshot: Snapshot, now: number): number {
    if (this.#isBehind) return 0;
    if (!this.#hasChanged(snapshot)) return Infinity;
    // A clock that was set back must not hold a level up until it catches up again.
    return now < this.#refreshedAt ? 0 : this.#refreshedAt + this.paceMs - now;
  }

  noteRefreshed(snapshot: Snapshot, began: number, isBehind: boolean): void {
    this.#refreshedAt = began;
    this.#hasChanged = changedSince(this.#watched, snapshot);
    this.#isBehind = isBehind;
  }
}
