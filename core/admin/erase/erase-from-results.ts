import { assert, ContinuumError, isKind } from "../../base/errors.ts";
import { withRetries } from "../../base/supervise.ts";
import { formatInstant, formatRange, type TimeRange } from "../../base/time/instant.ts";
import { allTime, intersect, overlaps, type Ranges, since, union, until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { layersIn } from "../../catalog/job/layers.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { sealedTimesIn } from "../../catalog/job/seal.ts";
import { jobLease, liveLease } from "../../catalog/leases.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { Erasure } from "../../catalog/stream/erasures.ts";
import { deleteView, isViewJob, viewJobName } from "../../catalog/views.ts";
import type { EraseContext } from "./context.ts";
import { deleteViewsNaming } from "./results/delete-views.ts";
import { eraseFromJob, type JobOutcome } from "./results/erase-from-job.ts";
import { type JobErasure, retrying } from "./results/job-erasure.ts";
import { type ErasureReach, planReach, recomputedTimes } from "./results/plan-reach.ts";
import { type Reader, readersOfStream } from "./results/readers.ts";

/** What an erasure does to one job that reads the stream, by itself or through other jobs. */
export interface ErasedJob {
  readonly job: string;
  /** The times that are computed again. */
  readonly recomputed: readonly TimeRange[];
  /** The times whose results may include such records, and whose input has expired. */
  readonly expired: readonly TimeRange[];
  /** False if the config lacks the job or its current code, so that none of it can be computed again. */
  readonly inConfig: boolean;
  /** Rows that carried a value and were deleted, where nothing could be computed again. A dry run counts none. */
  readonly rowsDeleted: number;
  /** Rows there that still have an erased text somewhere, as in `max(email)`. A dry run counts none. */
  readonly rowsLeft: number;
  /** The sealed times whose rows may include such records, and whether it was asked to change those. */
  readonly sealed: readonly TimeRange[];
  readonly changesSealed: boolean;
  /** The sealed rows that it changed if so, and otherwise those that still include such records. A dry run counts none. */
  readonly sealedRows: number;
  /** Whether another site has copied its rows. */
  readonly mirrored: boolean;
  /** Set if its sinks may have such rows from before this time, which have passed its `keep` and get no delete. */
  readonly sinksKeepBefore: string | null;
  /** The sinks that refused to delete such a row, which is among their rejects. */
  readonly sinksRefusing: readonly string[];
}

/** A job that has not been computed again, or a sink that has not taken its deletes. */
export interface PendingJob {
  readonly job: string;
  readonly sink: string | null;
  readonly problem: string;
}

/** What an erasure did to the results of the stream's jobs. It is part of the command's report. */
export interface ResultsErased {
  readonly jobs: readonly ErasedJob[];
  /** The erasure is not finished until there are none. */
  readonly pendingJobs: readonly PendingJob[];
}

/** What erasing the records at some times would do, from the catalog alone. */
export function planResults(
  snapshot: Snapshot,
  jobs: readonly JobSpec[],
  stream: string,
  times: Ranges,
  sealed: boolean,
): ResultsErased {
  const readers = readersOfStream(snapshot, stream, jobs).filter(({ name }) => !isViewJob(name));
  const reach = planReach(snapshot, readers, stream, times, sealed);
  return { jobs: [...reach].map(([reader, each]) => describeJob(snapshot, reader, each, sealed)), pendingJobs: [] };
}

/** Computes results again without an erasure's records. After a kill it is called again. */
export async function eraseFromResults(erasing: EraseContext, erasure: Erasure): Promise<ResultsErased> {
  const { context, project, signal } = erasing;
  const stream = project.streams.find(({ name }) => name === erasure.stream);
  assert(stream, "an erasure is done with its stream's config");
  await deleteViewsNaming(erasing, stream);
  const snapshot = await withRetries(context, `erasing from "${stream.name}"`, signal, () =>
    context.catalog.snapshot(),
  );
  const readers = readersOfStream(snapshot, stream.name, [...project.jobs, ...context.listedViews(snapshot)]);

  const jobs: ErasedJob[] = [];
  const pendingJobs: PendingJob[] = [];
  for (const [job, reach] of planReach(snapshot, readers, stream.name, erasure.times, erasure.sealed)) {
    const each = { erasing, stream, job, reach };
    if (isViewJob(job.name)) {
      await eraseFromView(each, erasure);
      continue;
    }
    const { outcome, pending } = await eraseOrReport(each, erasure);
    const { rowsDeleted = 0, rowsLeft = 0, sealedRows = 0, sinksRefusing = [] } = outcome ?? {};
    jobs.push({
      ...describeJob(snapshot, job, reach, erasure.sealed),
      rowsDeleted,
      rowsLeft,
      sealedRows,
      sinksRefusing,
    });
    pendingJobs.push(...pending);
  }
  return { jobs, pendingJobs };
}

/** One job that fails holds up no other. */
async function eraseOrReport(
  erasure: JobErasure,
  whole: Erasure,
): Promise<{ outcome?: JobOutcome; pending: PendingJob[] }> {
  const job = erasure.job.name;
  const problem = whyOthersMustCompute(erasure);
  if (problem !== undefined) return { pending: [{ job, sink: null, problem }] };
  try {
    const outcome = await eraseFromJob(erasure, whole);
    return { outcome, pending: outcome.sinksBehind.map((behind) => ({ job, ...behind })) };
  } catch (error) {
    if (!(error instanceof ContinuumError) || error.kind === "bug" || erasure.erasing.signal.aborted) throw error;
    // Nothing can repair a job that has left the config, and its report says that it was not computed.
    const isBeyondRepair = !erasure.job.code && isKind(error, "damaged");
    return { pending: isBeyondRepair ? [] : [{ job, sink: null, problem: error.message }] };
  }
}

/** An erasure deploys no code, since that would stop a run of the current version. */
function whyOthersMustCompute({ erasing, job }: JobErasure): string | undefined {
  const { catalog, clock, host } = erasing.context;
  if (job.code) return undefined;
  if (erasing.project.jobs.some(({ name }) => name === job.name))
    return `It is at version ${job.version}, and this config has other code. Make that current with "continuum run".`;
  const lease = liveLease(catalog.latest, jobLease(job), host, clock.now());
  return (
    lease &&
    `It is not in this config, and process ${lease.pid} on ${lease.machine} runs it. That run will finish this.`
  );
}

/** Any client can ask for a view, so none may hold an erasure up. One that can't be computed again is deleted. */
async function eraseFromView(erasure: JobErasure, whole: Erasure): Promise<void> {
  const { job, erasing } = erasure;
  try {
    if (job.code && (await eraseFromJob(erasure, whole)).rowsLeft === 0) return;
  } catch (error) {
    if (!(error instanceof ContinuumError) || erasing.signal.aborted) throw error;
  }
  const id = job.name.slice(viewJobName("").length);
  await retrying(erasure, () => erasing.context.catalog.commit((draft) => deleteView(draft, id)));
}

function describeJob(snapshot: Snapshot, reader: Reader, reach: ErasureReach, changesSealed: boolean): ErasedJob {
  const { name, code } = reader;
  const { keptFrom, series } = jobIn(snapshot, reader);
  const rows = layersIn(snapshot, name).filter(({ table }) => table === "rows");
  const end = Math.max(allTime.from, ...rows.map(({ ranges }) => ranges.at(-1)?.to ?? allTime.from));
  // A range with no end, as after a `process` step, is shown as far as there are rows.
  const shown = (times: Ranges): TimeRange[] =>
    times.map(({ from, to }) =>
      formatRange({ from, to: to === allTime.to && from > allTime.from && end > from ? end : to }),
    );
  const hasSinks = code ? code.sinks.some(({ reruns = true }) => reruns) : snapshot.all("sink", name).length > 0;
  const isPastKeep = hasSinks && overlaps(union(reach.touched, reach.expired), until(keptFrom));
  return {
    job: name,
    recomputed: code ? shown(recomputedTimes(snapshot, reader, reach)) : [],
    expired: shown(intersect(reach.expired, since(keptFrom))),
    inConfig: code !== undefined,
    rowsDeleted: 0,
    rowsLeft: 0,
    sealed: shown(intersect(union(reach.touched, reach.expired), sealedTimesIn(snapshot, name))),
    changesSealed,
    sealedRows: 0,
    mirrored: series !== undefined,
    sinksKeepBefore: isPastKeep ? formatInstant(keptFrom) : null,
    sinksRefusing: [],
  };
}
