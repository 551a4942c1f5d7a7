import { taskGroup } from "../base/concurrency.ts";
import { SupersededError } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { supervise } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import { jobIn } from "../catalog/job/read.ts";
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
  const { catalog, clock, logger } = context;
  const stopped = new Set<JobSpec>();

  // A standby refreshes nothing, and a slow level seldom does. Either would keep its leases from newer code.
  const watchVersion = (job: JobSpec, signal: AbortSignal): Promise<void> =>
    supervise(context, `checking the version of "${job.name}"`, signal, async () => {
      await clock.sleep(limits.idlePollMs, signal);
      if (!signal.aborted) currentEntry(await catalog.snapshot(), job);
    });

  const waitForRollback = async (job: JobSpec, signal: AbortSignal): Promise<void> => {
    const rolledBack = new AbortController();
    await supervise(
      context,
      `checking the version of "${job.name}"`,
      AbortSignal.any([signal, rolledBack.signal]),
      async () => {
        await clock.sleep(limits.idlePollMs, signal);
        if (!signal.aborted && jobIn(await catalog.snapshot(), job).version === job.version) rolledBack.abort();
      },
    );
  };

  return jobs.map((job) => async (signal) => {
    while (!signal.aborted) {
      try {
        return await taskGroup(signal, [...workOf(job), (stop) => watchVersion(job, stop)]);
      } catch (error) {
        if (!(error instanceof SupersededError) || stopped.add(job).size === jobs.length) throw error;
        logger.error({ job: job.name }, `${error.message} The other jobs go on.`);
      }
      await waitForRollback(job, signal);
      stopped.delete(job);
      if (!signal.aborted) logger.info({ job: job.name }, `Job "${job.name}" is back at this process's version.`);
    }
  });
}
