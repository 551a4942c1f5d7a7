import { invalid } from "../../core/base/errors.ts";
import { parseBounds } from "../../core/base/time/instant.ts";
import type { JobSpec } from "../../core/builder/job.ts";
import { downstreamOf } from "../../core/builder/job-graph.ts";
import { cancelReruns } from "../../core/catalog/cluster/reruns.ts";
import { unguarded } from "../../core/catalog/leases.ts";
import { awaitRerun, startRerun } from "../../core/cluster/reruns.ts";
import { type RerunRequest, rerun } from "../../core/engine/rerun/rerun.ts";
import { streamsOf } from "../../core/operators/common/analysis/tree.ts";
import { refreshDownstream } from "../../core/scheduler/run-once.ts";
import { rangeNote } from "../../core/serving/reports/range-note.ts";
import { checkColumnChange } from "../../core/storage/archive/column-change.ts";
import { outdatedSegments, redecode } from "../../core/storage/archive/redecode.ts";
import type { Continuum, RerunOptions } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";

export function reruns(project: OpenProject): Pick<Continuum, "rerun" | "startRerun" | "cancelRerun"> {
  const { runtime } = project;
  const { catalog, clock, fleet, logger } = runtime;

  async function prepare(job: JobSpec, options: RerunOptions, signal: AbortSignal): Promise<RerunRequest> {
    if (job.plan.kind === "mirror")
      throw invalid(
        `"${job.name}" is a copy of another site's table.`,
        "Re-run its job at that site, and the copy follows.",
      );
    const { dryRun = false, rollback = false, onProgress } = options;
    const range = parseBounds(options, clock.now());
    const note = rangeNote(job, range);
    if (note) logger.warn({ job: job.name }, note);
    // Segments with old columns are decoded again first. Otherwise the new results would have a null
    // for a column that the raw archive can fill in.
    for (const stream of dryRun ? [] : streamsOf(job.plan)) {
      await project.withRetries(`decoding "${stream.name}" again`, signal, async (stop) => {
        await checkColumnChange(runtime, stream, stop);
        const snapshot = await catalog.snapshot();
        for (const segment of outdatedSegments(snapshot, stream))
          await redecode(runtime, stream, snapshot, segment, unguarded, stop);
      });
    }
    return { range, dryRun, rollback, downstream: downstreamOf(job, project.jobs), signal, onProgress };
  }

  return {
    rerun: (named, options = {}) =>
      project.work(options.signal, async (signal) => {
        const job = project.job(named);
        const request = await prepare(job, options, signal);
        if (fleet && (await fleet.workers()) > 0)
          return awaitRerun(runtime, job, await startRerun(runtime, fleet, job, request), request);
        if (fleet) logger.warn({ job: job.name }, "No worker has this code, so the re-run is done in this process.");
        const report = await rerun(runtime, job, request);
        if (!request.dryRun) await refreshDownstream(runtime, project, job, signal);
        return report;
      }),

    startRerun: (named, options = {}) =>
      project.work(options.signal, async (signal) => {
        const job = project.job(named);
        const workers = project.fleet("leave a re-run running");
        const id = await startRerun(runtime, workers, job, await prepare(job, options, signal));
        if ((await workers.workers()) === 0)
          logger.warn({ job: job.name }, "No worker has this code. The re-run waits for one.");
        return { id };
      }),

    cancelRerun: (named, id) =>
      project.withRetries("cancelling a re-run", undefined, async () => {
        const { name } = project.job(named);
        return { cancelled: (await catalog.commit((draft) => cancelReruns(draft, name, id))).result };
      }),
  };
}
