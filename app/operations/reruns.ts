import { invalid } from "../../core/base/errors.ts";
import { parseBounds } from "../../core/base/time/instant.ts";
import type { JobSpec } from "../../core/builder/job.ts";
import { downstreamOf } from "../../core/builder/job-graph.ts";
import { cancelReruns } from "../../core/catalog/cluster/reruns.ts";
import { unguarded } from "../../core/catalog/leases.ts";
import { awaitRerun, startRerun } from "../../core/cluster/reruns.ts";
import { checkListing } from "../../core/engine/compare/compare-rows.ts";
import { type RerunRequest, rerun } from "../../core/engine/rerun/rerun.ts";
import { streamsOf } from "../../core/operators/common/analysis/tree.ts";
import { refreshDownstream } from "../../core/scheduler/run-once.ts";
import { rangeNote } from "../../core/serving/reports/range-note.ts";
import { checkColumnChange } from "../../core/storage/archive/column-change.ts";
import { outdatedSegments, redecode } from "../../core/storage/archive/redecode.ts";
import type { Continuum, Named, RerunOptions } from "../continuum.ts";
import { childCallWorkers } from "../key-group-processes.ts";
import type { OpenProject } from "../open-project.ts";

function diffOf({ diff, dryRun, limit, onChanges }: RerunOptions): RerunRequest["diff"] {
  if (!diff) {
    if (limit === undefined && onChanges === undefined) return undefined;
    throw invalid("A re-run lists no rows unless it is asked to.", "Add --dry-run --diff.");
  }
  if (!dryRun) throw invalid("Only a dry run lists the rows that would change.", "Add --dry-run, or leave out --diff.");
  checkListing({ limit });
  return { limit, onChanges };
}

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
    const diff = diffOf(options);
    const range = parseBounds(options, clock.now());
    const note = rangeNote(job, range);
    if (note) logger.warn({ job: job.name }, note);
    if (diff) await warnOfOldColumns(job);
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
    const callWorkers =
      options.parallel && childCallWorkers(runtime, job, options.parallel, project.settings.memoryBytes);
    const downstream = downstreamOf(job, project.jobs);
    return { range, dryRun, rollback, diff, downstream, callWorkers, signal, onProgress };
  }

  async function warnOfOldColumns(job: JobSpec): Promise<void> {
    const snapshot = await catalog.snapshot();
    for (const { name } of streamsOf(job.plan).filter((stream) => outdatedSegments(snapshot, stream).length > 0)) {
      const note = `Some records of "${name}" are archived with its earlier columns. A dry run reads a new column there as null, and a real one fills it in first.`;
      logger.warn({ job: job.name }, note);
    }
  }

  return {
    rerun: ((named: Named, options: RerunOptions = {}) =>
      project.work(options.signal, async (signal) => {
        const job = project.job(named);
        const request = await prepare(job, options, signal);
        // A fleet's report comes back through the catalog, which is no place for rows.
        if (request.diff) return rerun(runtime, job, request);
        if (fleet && (await fleet.workers()) > 0)
          return awaitRerun(runtime, job, await startRerun(runtime, fleet, job, request), request);
        if (fleet) logger.warn({ job: job.name }, "No worker has this code, so the re-run is done in this process.");
        const report = await rerun(runtime, job, request);
        if (!request.dryRun) await refreshDownstream(runtime, project, job, signal);
        return report;
      })) as Continuum["rerun"],

    startRerun: (named, options = {}) =>
      project.work(options.signal, async (signal) => {
        const job = project.job(named);
        if (options.diff)
          throw invalid("A re-run that is left running can't list its rows.", "Leave out --detach, or --diff.");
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
