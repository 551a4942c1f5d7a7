import { limits } from "../base/limits.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { streamIn } from "../catalog/stream/read.ts";
import type { RefreshProgress } from "../engine/refresh/refresh.ts";
import { streamsOf } from "../operators/common/analysis/tree.ts";
import { restMs } from "./freshness.ts";

/**
 * Spaces out a job's bulk refreshes while a backlog is being read. A total over all time is computed from all of its records
 * after each piece of the backlog, and that would take the cores from the reading. So a refresh is followed by a pause in
 * proportion to the time that it spent on records which its results already included.
 */
export class BacklogPause {
  readonly #job: JobSpec;
  #began = 0;
  #pauseMs = 0;

  constructor(job: JobSpec) {
    this.#job = job;
  }

  noteRefreshed({ done, reread = 0 }: RefreshProgress, began: number, now: number): void {
    if (reread === 0) return;
    this.#began = now;
    this.#pauseMs = Math.min(((now - began) * limits.backlogPauseFactor * reread) / done, limits.backlogPauseMsMax);
  }

  /** How much of the pause is left. It ends with the backlog. */
  restMs(snapshot: Snapshot, now: number): number {
    const left = restMs(this.#began, this.#pauseMs, now);
    const isRecovering = (): boolean =>
      streamsOf(this.#job.plan).some(({ name }) => streamIn(snapshot, name).recovery !== undefined);
    return left > 0 && isRecovering() ? left : 0;
  }
}
