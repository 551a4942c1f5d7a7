import { benchProject, scratch } from "../bench-project.ts";
import { startProcess } from "../live/start-process.ts";
import { checkArchived } from "../time-catch-up.ts";
import { configOf } from "./config.ts";

/**
 * A process in which live runs catch up, each in a new project. They can't be in this one, since a live run lowers the
 * priority of its process's bulk threads for good.
 */
export async function startLiveRunner() {
  const { catchUp, peakGiB, stop } = await startProcess("live-catch-up/catch-up-run.ts", {});
  return {
    /** Gives the seconds. `work` is as `configOf` takes it, and `check` is called for each job. */
    async time(work, check) {
      const [root, config] = [scratch(), configOf(work)];
      const time = await catchUp(work, root);
      const { continuum, project, remove } = await benchProject(config, root);
      await checkArchived(continuum, project.streams);
      for (const job of config.jobs) await check(continuum, job);
      await remove();
      return time;
    },
    peakGiB,
    stop,
  };
}
