import { formatRange } from "../base/time/instant.ts";
import { allTime, intersect, since, union, until } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import { readersOf } from "../builder/job-graph.ts";
import { mirrorIn } from "../catalog/job/mirror.ts";
import { jobIn } from "../catalog/job/read.ts";
import { resultsSource } from "../catalog/job/result-changes.ts";
import { sealedTimes } from "../catalog/job/seal.ts";
import { keepResultsFrom } from "../catalog/job/transitions.ts";
import { type Guard, isFenced } from "../catalog/leases.ts";
import { type Snapshot, timeOf } from "../catalog/snapshot.ts";
import { confirmedTime } from "../catalog/stream/confirmed-time.ts";
import { rowsTable } from "../engine/compute/tables.ts";
import { timesNeedingExpired } from "../engine/refresh/expiry-gaps.ts";
import { packOutbox, planPack } from "../engine/sinks/outbox.ts";
import { resultsStatus } from "../engine/status.ts";
import { outputCellAt, periodStartAt } from "../operators/common/analysis/output-windows.ts";
import { reachOf } from "../operators/common/analysis/reach.ts";
import { allStreamsOf, allUpstreamJobsOf } from "../operators/common/analysis/tree.ts";
import { compactResults, planResultCompaction } from "../storage/results/compact-results.ts";
import { packResults, planResultPacking } from "../storage/results/pack-results.ts";
import { layersOf, readResults } from "../storage/results/read-results.ts";
import type { TaskContext } from "../storage/tasks/task-runner.ts";
import type { LeaseContext } from "./lease-holder.ts";
import type { Chore } from "./maintenance-rounds.ts";

/** Compacting or indexing some of a job's result files, or packing its outbox, if any of those is due. */
export function nextJobChore(context: TaskContext, job: JobSpec): Chore | undefined {
  const snapshot = context.catalog.latest;
  const compaction = planResultCompaction(snapshot, job.name);
  if (compaction) return (guard, signal) => compactResults(context, snapshot, job.name, compaction, guard, signal);
  const entries = planPack(snapshot, job.name);
  if (entries.length > 0) return (guard, signal) => packOutbox(context, snapshot, job.name, entries, guard, signal);
  const packing = planResultPacking(snapshot, job.name);
  if (packing) return (guard, signal) => packResults(context, job.name, packing, guard, signal);
  return undefined;
}

/** Age counts back from the latest confirmed time of any of the job's streams, here or behind a mirror. */
export function newestOf(snapshot: Snapshot, job: JobSpec): number {
  const mirrored = [job, ...allUpstreamJobsOf(job.plan)].map(({ name }) => mirrorIn(snapshot, name).newest);
  return Math.max(...mirrored, ...allStreamsOf(job.plan).map(({ name }) => confirmedTime(snapshot, name)));
}

/** Where a job's results are to begin. Rows stay past `keep` for as long as a job that reads them is not settled there. */
function planKeptFrom(snapshot: Snapshot, job: JobSpec, jobs: readonly JobSpec[]): number {
  const cellFrom = (time: number): number => Math.max(outputCellAt(job.plan, time).from, allTime.from);
  const byKeep =
    job.keepMs === undefined ? allTime.from : periodStartAt(job.plan, newestOf(snapshot, job) - job.keepMs);
  const entry = jobIn(snapshot, job);
  const { keptFrom } = entry;
  // The oldest rows are the sealed ones, so while there are any, or are going to be, nothing expires.
  if (byKeep === keptFrom || job.sealAfterMs !== undefined || sealedTimes(entry).length > 0) return keptFrom;
  if (byKeep < keptFrom) return Math.max(byKeep, recomputableFrom(snapshot, job));
  const needed = readersOf(job, jobs).flatMap((reader) => {
    const { partial, stale, provisional } = resultsStatus(snapshot, reader);
    const entry = jobIn(snapshot, reader);
    const unsettled = intersect(union(partial, stale, provisional), since(entry.keptFrom));
    const reach = reachOf(reader.plan, unsettled, entry.extents).get(resultsSource(job.name)) ?? [];
    return intersect(reach, since(keptFrom)).map(({ from }) => cellFrom(from));
  });
  return Math.max(keptFrom, Math.min(byKeep, ...needed));
}

/** How far back expired results can be computed again. Before that they must stay expired, or they would pass for none. */
function recomputableFrom(snapshot: Snapshot, job: JobSpec): number {
  const entry = jobIn(snapshot, job);
  return intersect(timesNeedingExpired(snapshot, job.plan, entry), until(entry.keptFrom)).at(-1)?.to ?? allTime.from;
}

/** Drops results older than `keep`. If `keep` has grown, what it now covers is computed again, as far as it can be. */
export async function expireResults(
  context: TaskContext & Pick<LeaseContext, "host" | "logger">,
  job: JobSpec,
  jobs: readonly JobSpec[],
  guard: Guard,
): Promise<void> {
  const keptFrom = (snapshot: Snapshot): number => planKeptFrom(snapshot, job, jobs);
  const seen = context.catalog.latest;
  if (keptFrom(seen) === jobIn(seen, job).keptFrom) return;
  const { snapshot } = await context.catalog.commit((draft) => {
    guard(draft);
    // A new revision would send the re-run back to its start.
    if (!isFenced(jobIn(draft, job), context.host, timeOf(draft.stamp))) keepResultsFrom(draft, job, keptFrom(draft));
  });
  await reportExpiredResults(context, job, seen, jobIn(snapshot, job).keptFrom);
}

/** Counts the rows in the snapshot from before they expired, whose files outlive it. */
async function reportExpiredResults(
  context: TaskContext & Pick<LeaseContext, "logger">,
  job: JobSpec,
  before: Snapshot,
  keptFrom: number,
): Promise<void> {
  const table = rowsTable(job);
  const times = until(keptFrom);
  if (layersOf(before, table, times).length === 0) return;
  const [[rows = 0, earliest = 0] = []] = await context.tasks.run(undefined, async (task) =>
    task.sql.numbers(`SELECT count(*), min(_time) // 1000 FROM ${await readResults(task, before, table, times)}`),
  );
  if (rows === 0) return;
  const { from, to } = formatRange({ from: earliest, to: keptFrom });
  context.logger.info(
    { job: job.name, rows, from, to },
    `Expired ${rows} rows of "${job.name}" from ${from} to ${to}, as its keep asks.`,
  );
}
