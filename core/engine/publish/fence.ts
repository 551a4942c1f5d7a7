import { limits } from "../../base/limits.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { fenceJob, type JobVersion, liftFence } from "../../catalog/job/transitions.ts";
import { newLease } from "../../catalog/leases.ts";
import { type Draft, timeOf } from "../../catalog/snapshot.ts";
import type { CatalogTask } from "../../storage/tasks/task.ts";

/** Holds a job's refreshes back until this task publishes, and its ticks too, at some times or by default at all. */
export function raiseFence(task: CatalogTask, draft: Draft, job: JobVersion, times: Ranges | undefined): void {
  fenceJob(draft, job, { ...newLease(task.id, task.host, timeOf(draft.stamp) + limits.fenceMs), times });
}

/** Does the work for which a fence was raised. Publishing lifts the fence, and so does an error. */
export async function behindFence<T>(task: CatalogTask, job: JobVersion, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const lift = task.catalog.commit((draft) => {
      if (jobIn(draft, job).fence?.owner === task.id) liftFence(draft, job.name);
    });
    // If this fails too, the fence lapses by itself: when its time is up, or as soon as this process ends.
    await lift.catch(() => {});
    throw error;
  }
}
