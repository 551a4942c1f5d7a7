import { taskGroup } from "../base/concurrency.ts";
import { SupersededError } from "../base/errors.ts";
import { supervise } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import { jobIn } from "../catalog/job/read.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { waitForChange } from "../catalog/watch.ts";
import { currentEntry } from "../engine/versions.ts";
import type { LeaseContext } from "./lease-holder.ts";

type Work = (signal: AbortSignal) => Promise<void>;

/**
 * Does each job's work for as long as this process has that job's current code. A job that a newer version replaces
 * stops alone, and goes on if it is rolled back. Once every job has been replaced, this throws to end the run.
 */
export function whileCurrent(
  context: LeaseContext,
  jobs: readonly JobSpec[],
  workOf: (job: JobSpec) => readonly Work[],
): Work[] {
  const { catalog, logger } = context;
  const stopped = new Set<JobSpec>();

  const waitForVersion = (job: JobSpec, isOurs: boolean, signal: AbortSignal): Promise<void> => {
    const isIn = (snapshot: Snapshot): boolean => (jobIn(snapshot, job).version === job.version) === isOurs;
    return waitForChange(context, { keys: [["job", job.name]], isIn }, Infinity, signal);
  };

  // A standby refreshes nothing, and a slow level seldom does. Either would keep its leases from newer code.
  const watchVersion = (job: JobSpec, signal: AbortSignal): Promise<void> =>
    supervise(context, `checking the version of "${job.name}"`, signal, async () => {
      await waitForVersion(job, false, signal);
      if (!signal.aborted) currentEntry(catalog.latest, job);
    });

  return jobs.map((job) => async (signal) => {
    while (!signal.aborted) {
      try {
        return await taskGroup(signal, [...workOf(job), (stop) => watchVersion(job, stop)]);
      } catch (error) {
        if (!(error instanceof SupersededError) || stopped.add(job).size === jobs.length) throw error;
        logger.error({ job: job.name }, `${error.message} The other jobs go on.`);
      }
      await waitForVersion(job, true, signal);
      stopped.delete(job);
      if (!signal.aborted) logger.info({ job: job.name }, `Job "${job.name}" is back at this process's version.`);
    }
  });
}
