import { settleAll } from "../base/concurrency.ts";
import { conflict } from "../base/errors.ts";
import { formatRange } from "../base/time/instant.ts";
import { allTime, subtract, until } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Segment } from "../catalog/entries.ts";
import { jobIn } from "../catalog/jobs/read.ts";
import { keepResultsFrom } from "../catalog/jobs/transitions.ts";
import { type Guard, isFenced } from "../catalog/leases.ts";
import { type Snapshot, timeOf } from "../catalog/snapshot.ts";
import { confirmedTime } from "../catalog/streams/confirmed-time.ts";
import { coverageOf } from "../catalog/streams/coverage.ts";
import { wholeStream } from "../catalog/streams/reader-share.ts";
import { rowsTable } from "../engine/compute/tables.ts";
import { packOutbox } from "../engine/sinks/outbox.ts";
import { stalenessOf } from "../engine/staleness.ts";
import { outputCellAt } from "../operators/common/analysis/output-windows.ts";
import { streamsOf } from "../operators/common/analysis/tree.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { archive, isArchiveDue } from "../storage/archive/archive.ts";
import { compact, planCompactions } from "../storage/archive/compact.ts";
import { expireSegments, planExpiry, reportExpired, type Trim } from "../storage/archive/expire.ts";
import { outdatedSegments, redecode } from "../storage/archive/redecode.ts";
import type { RepairContext } from "../storage/archive/repair-segment.ts";
import { damagedSegment, heal } from "../storage/archive/repair-segment.ts";
import { listTrimmed, trimSegment } from "../storage/archive/trim-segment.ts";
import { compactResults, planResultCompaction } from "../storage/results/compact-results.ts";
import { layersOf, readResults } from "../storage/results/read-results.ts";
import type { BacklogContext } from "../storage/source/backlog.ts";
import type { TaskContext } from "../storage/tasks/task-runner.ts";

/** What archiving, compacting and repairing a stream's segments uses. */
export interface MaintenanceContext extends BacklogContext, RepairContext {}

/** The stamp up to which every job that reads a stream has taken in all of it. */
function includedBy(snapshot: Snapshot, stream: StreamSpec, jobs: readonly JobSpec[]): number {
  const readers = jobs.filter((job) => streamsOf(job.plan).includes(stream));
  return Math.min(
    ...readers.flatMap((job) => jobIn(snapshot, job).slices.map(({ coverage }) => coverage?.stamp ?? Infinity)),
  );
}

/** Results that are to be computed again, as for a new version, have taken in nothing yet. */
function isRecomputing(snapshot: Snapshot, stream: StreamSpec, jobs: readonly JobSpec[]): boolean {
  return jobs.some((job) => {
    const streams = streamsOf(job.plan);
    if (!streams.includes(stream)) return false;
    return stalenessOf(snapshot, job.plan, jobIn(snapshot, job), coverageOf(snapshot, streams)).some(
      ({ slice, stale, frozen }) => !slice.coverage && subtract(stale, frozen).length > 0,
    );
  });
}

/** Does the most pressing thing that a stream's tiers need, and says whether there was any. */
export async function maintainStream(
  context: MaintenanceContext,
  stream: StreamSpec,
  jobs: readonly JobSpec[],
  guard: Guard,
  signal: AbortSignal,
  share = wholeStream,
): Promise<boolean> {
  const snapshot = await context.catalog.snapshot();
  if (isArchiveDue(context, snapshot, stream, share)) {
    await archive(context, stream, guard, signal, share);
    return true;
  }
  if (share.index > 0) return false;
  const included = includedBy(snapshot, stream, jobs);
  const [outdated] = outdatedSegments(snapshot, stream);
  const damaged = damagedSegment(context.files, snapshot, stream);
  const small = planCompactions(context.memory, snapshot, stream, included);
  const { whole, trims } = planExpiry(snapshot, stream, included);
  const mayExpire = (seen: Snapshot): boolean => !isRecomputing(seen, stream, jobs);
  if (damaged) await heal(context, stream, damaged, signal);
  else if (whole.length > 0 && mayExpire(snapshot)) await expireWhole(context, stream, included, mayExpire, guard);
  else if (trims[0] && mayExpire(snapshot))
    await expirePart(context, stream, snapshot, trims[0], mayExpire, guard, signal);
  else if (outdated) await redecode(context, stream, snapshot, outdated, guard, signal);
  else if (small.length > 0) await compactSome(context, stream, snapshot, small, guard, signal);
  else return false;
  return true;
}

async function expireWhole(
  context: Pick<MaintenanceContext, "catalog" | "logger">,
  stream: StreamSpec,
  included: number,
  mayExpire: (snapshot: Snapshot) => boolean,
  guard: Guard,
): Promise<void> {
  const { result: expired } = await context.catalog.commit((draft) => {
    guard(draft);
    const segments = mayExpire(draft) ? planExpiry(draft, stream, included).whole : [];
    expireSegments(draft, stream, segments);
    return segments;
  });
  reportExpired(context.logger, stream, expired);
}

function expirePart(
  context: Pick<MaintenanceContext, "catalog" | "logger" | "tasks">,
  stream: StreamSpec,
  snapshot: Snapshot,
  trim: Trim,
  mayExpire: (snapshot: Snapshot) => boolean,
  guard: Guard,
  signal: AbortSignal,
): Promise<void> {
  return context.tasks.run(signal, async (task) => {
    const trimmed = await trimSegment(task, task.pin(snapshot), stream, trim);
    await context.catalog.commit((draft) => {
      guard(draft);
      if (!mayExpire(draft)) throw conflict(`A job needs the old records of "${stream.name}" again.`);
      listTrimmed(draft, stream, trimmed);
    });
    reportExpired(context.logger, stream, [trimmed.expired]);
  });
}

/** As many runs as a fleet can take, newest first; or here, one. */
async function compactSome(
  context: Pick<MaintenanceContext, "fleet" | "memory" | "tasks">,
  stream: StreamSpec,
  snapshot: Snapshot,
  runs: readonly Segment[][],
  guard: Guard,
  signal: AbortSignal,
): Promise<void> {
  const { fleet } = context;
  const atOnce = (await fleet?.tasksAtOnce()) ?? 0;
  if (!fleet || atOnce === 0) return compact(context, stream, snapshot, runs[0] ?? [], guard, signal);
  const tasks = runs.toReversed().slice(0, atOnce);
  await settleAll(
    tasks.map((run) =>
      fleet.compact(
        stream.name,
        run.map(({ id }) => id),
        signal,
      ),
    ),
  );
}

/** The same for a job's results. */
export async function maintainJob(
  context: TaskContext,
  job: JobSpec,
  guard: Guard,
  signal: AbortSignal,
): Promise<boolean> {
  const snapshot = await context.catalog.snapshot();
  const next = planResultCompaction(snapshot, job.name);
  if (next) await compactResults(context, snapshot, job.name, next, guard, signal);
  return next !== undefined || packOutbox(context, snapshot, job.name, guard, signal);
}

/** Age counts back from the latest confirmed time of any of the job's streams. */
export function newestOf(snapshot: Snapshot, job: JobSpec): number {
  return Math.max(...streamsOf(job.plan).map(({ name }) => confirmedTime(snapshot, name)));
}

/** Drops results older than `keep`. If `keep` has grown, what it now covers is computed again. */
export async function expireResults(
  context: Pick<MaintenanceContext, "catalog" | "host" | "logger" | "tasks">,
  job: JobSpec,
  guard: Guard,
): Promise<void> {
  const keptFrom = (snapshot: Snapshot): number =>
    Math.max(
      job.keepMs === undefined ? allTime.from : outputCellAt(job.plan, newestOf(snapshot, job) - job.keepMs).from,
      allTime.from,
    );
  const seen = await context.catalog.snapshot();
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
  context: Pick<MaintenanceContext, "logger" | "tasks">,
  job: JobSpec,
  before: Snapshot,
  keptFrom: number,
): Promise<void> {
  const [table, times] = [rowsTable(job), until(keptFrom)];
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
