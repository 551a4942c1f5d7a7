import type { Ranges } from "../base/time/ranges.ts";
import { allTime, union } from "../base/time/ranges.ts";
import type { JobSpec, Level } from "../builder/job.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import type { AwaitedChange } from "../catalog/watch.ts";
import { changedSince } from "../catalog/watch.ts";
import type { EntryKey } from "../catalog/watchers.ts";
import { periodStartAt } from "../operators/common/analysis/output-windows.ts";
import { newestOf } from "./maintain-job.ts";

/**
 * A result is to follow its record within a freshness level's `every`. A job waits at most this share of that between two
 * publications, which leaves the rest for the work itself.
 */
const shareOfEvery = 0.4;

/** The least time between two publications of a level. */
export function paceOf({ everyMs }: Level): number {
  return everyMs * shareOfEvery;
}

/** How much of a pause that began at some time is left. A clock that was set back must not lengthen it. */
export function restMs(began: number, pauseMs: number, now: number): number {
  return now < began ? 0 : began + pauseMs - now;
}

/** The output times of each freshness level. A window belongs to the youngest level that any of it is in. */
export function levelTimes(snapshot: Snapshot, job: JobSpec): Ranges[] {
  const newest = newestOf(snapshot, job);
  const edges = job.levels.map(({ ageMs }) => periodStartAt(job.plan, newest - ageMs));
  return edges.map((from, at) =>
    union([{ from: at === edges.length - 1 ? allTime.from : from, to: edges[at - 1] ?? allTime.to }]),
  );
}

/** When one of a job's freshness levels is next to be refreshed. */
export class LevelSchedule {
  readonly paceMs: number;
  refreshedAt = -Infinity;
  readonly #watched: readonly EntryKey[];
  #change: AwaitedChange;
  /** Whether it is due whatever has changed, as when its last refresh left bulk work undone. */
  #isBehind = false;

  constructor(level: Level, watched: readonly EntryKey[]) {
    this.paceMs = paceOf(level);
    this.#watched = watched;
    this.#change = changedSince(watched, undefined);
  }

  /** How long until it is due. That is zero or less if it is due now, and Infinity if it has nothing to do. */
  waitMs(snapshot: Snapshot, now: number, paceMsMin: number): number {
    if (this.#isBehind) return 0;
    return this.#change.isIn(snapshot) ? restMs(this.refreshedAt, Math.max(this.paceMs, paceMsMin), now) : Infinity;
  }

  noteRefreshed(snapshot: Snapshot, began: number, isBehind: boolean): void {
    this.refreshedAt = began;
    this.#change = changedSince(this.#watched, snapshot);
    this.#isBehind = isBehind;
  }

  noteBehind(): void {
    this.#isBehind = true;
  }
}
