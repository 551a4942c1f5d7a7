import type { Schema } from "../../base/schema/data-type.ts";
import { allTime, type Ranges, since } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage } from "../../catalog/entries.ts";
import type { ReplayPlan } from "../../catalog/fleet-entries.ts";
import { jobIn } from "../../catalog/jobs/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { bucketsIn } from "../../catalog/streams/read.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import type { Changes, Evaluation, Increment, JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import { Fallbacks, withFallbacks } from "../../operators/common/evaluation/fallbacks.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import { rejectColumns } from "../../operators/common/evaluation/rejects.ts";
import { changesOf, rowsOf } from "../../operators/evaluate.ts";
import { callChanges, callsTable } from "../../operators/process/calls.ts";
import { replay } from "../../operators/process/replay.ts";
import { netChanges, signed } from "../../sql/changes.ts";
import { OutOfMemoryError } from "../../sql/explain-error.ts";
import { during, emptyRows, parquet, type Relation, unionAll } from "../../sql/text.ts";
import { type ResultTable, readResults } from "../../storage/results/read-results.ts";
import { patchOf, type Written, writeRows } from "../../storage/results/write-results.ts";
import type { Task } from "../../storage/task.ts";
import { divide, rowsInReach } from "./plan-refresh.ts";
import type { StagedResults } from "./staged-results.ts";

export function rowsTable(job: JobPlan): ResultTable {
  return { job: job.name, name: "rows", columns: job.plan.columns };
}

export function rejectsTable(job: JobPlan): ResultTable {
  return { job: job.name, name: "rejects", columns: rejectColumns };
}

export function evaluationOf(
  task: Task,
  snapshot: Snapshot,
  job: JobSpec,
  coverage: Coverage,
  fallbacks = new Fallbacks(),
): Evaluation {
  const sessions = { extents: jobIn(snapshot, job).extents };
  return { task, snapshot, job, coverage, sessions, replays: new Map(), fallbacks };
}

/** Steps that throw on the way to a `process` step are seen only while it replays, so their rejects have their own table. */
export function earlyRejectsTable(job: JobPlan): ResultTable {
  return { job: job.name, name: "calls-rejects", columns: rejectColumns };
}

/** Runs the job's `process` steps, inputs first, and publishes their calls if there is a publication. */
export async function replayAll(
  evaluation: Evaluation,
  operatorState: OperatorState,
  plan: ReplayPlan,
  publication: StagedResults | undefined,
  revision: number,
): Promise<void> {
  const { task, job, replays } = evaluation;
  const rejects: Relation[] = [];
  for (const step of processesOf(job.plan))
    replays.set(step, await replay({ ...evaluation, rejects }, operatorState, step, plan));
  if (!publication) return;
  const publish = async (table: ResultTable, whole: Relation, changes: () => Changes): Promise<void> => {
    if ("since" in plan)
      await publication.replace(
        table,
        since(plan.since),
        await writeRows(task, table.columns, during(whole, since(plan.since)), "base"),
      );
    else
      await publication.patch(
        table,
        [allTime],
        await writeRows(task, table.columns, patchOf(table.columns, changes(), revision), "patch"),
      );
  };
  for (const [step, { added }] of replays)
    await publish(callsTable(job.name, step), added, () => callChanges(evaluation, step));
  const thrown = netChanges(rejectColumns, unionAll([signed(emptyRows(rejectColumns), 1), ...rejects]));
  if (rejects.length > 0 || "since" in plan)
    await publish(earlyRejectsTable(job), thrown, () => ({ rows: thrown, mayRetract: true }));
}

export interface Computed {
  readonly times: Ranges;
  readonly rows: Written | undefined;
  readonly rejects: Written | undefined;
}

/** A job's results at some times, from nothing, in local files. Times that don't fit in memory are cut into pieces. */
export async function computeWhole(evaluation: Evaluation, times: Ranges): Promise<Computed> {
  const { task, snapshot, job, sessions, fallbacks } = evaluation;
  const inputRows = (some: Ranges): number =>
    rowsInReach(job.plan, sessions.extents, (stream) => bucketsIn(snapshot, stream), some);
  const piecesOf = (): Ranges[] =>
    fallbacks.rowsMax === Infinity ? [times] : divide(job.plan, times, inputRows, fallbacks.rowsMax);
  if (piecesOf().length <= 1) {
    const tables = task.sql.mark();
    try {
      return await withFallbacks(evaluation, () => computeAtOnce(evaluation, times));
    } catch (error) {
      if (!(error instanceof OutOfMemoryError)) throw error;
      fallbacks.rowsMax = Math.min(fallbacks.rowsMax, inputRows(times) / 2);
      if (piecesOf().length <= 1) throw error;
      await task.sql.dropSince(tables);
    }
  }
  const pieces: Computed[] = [];
  for (const piece of piecesOf()) pieces.push(await task.scoped(() => computeWhole(evaluation, piece)));
  return {
    times,
    rows: await concatenate(
      task,
      job.plan.columns,
      pieces.flatMap(({ rows }) => rows ?? []),
    ),
    rejects: await concatenate(
      task,
      rejectColumns,
      pieces.flatMap(({ rejects }) => rejects ?? []),
    ),
  };
}

async function computeAtOnce(evaluation: Evaluation, times: Ranges): Promise<Computed> {
  const { task, job, coverage } = evaluation;
  const rejects: Relation[] = [];
  const computed = await rowsOf({ ...evaluation, rejects }, job.plan, times, coverage);
  const rows = await writeRows(task, job.plan.columns, computed, "base");
  if (rejects.length === 0) return { times, rows, rejects: undefined };
  const rejected = netChanges(rejectColumns, during(unionAll(rejects), times));
  return { times, rows, rejects: await writeRows(task, rejectColumns, rejected, "base") };
}

async function concatenate(task: Task, columns: Schema, files: readonly Written[]): Promise<Written | undefined> {
  return files.length > 1 ? writeRows(task, columns, parquet(files.map(({ path }) => path)), "base") : files[0];
}

export async function publishWhole(
  job: JobSpec,
  publication: StagedResults,
  { times, rows, rejects }: Computed,
): Promise<void> {
  await publication.replace(rowsTable(job), times, rows);
  await publication.replace(rejectsTable(job), times, rejects);
}

/** The rows that a snapshot has where others were computed, and those others. */
export async function beforeAndAfter(
  task: Task,
  snapshot: Snapshot,
  job: JobSpec,
  computed: Computed,
): Promise<[Relation, Relation]> {
  return [await readResults(task, snapshot, rowsTable(job), computed.times), rowsIn(job, computed, computed.times)];
}

/** The rows that were computed for some times. */
export function rowsIn(job: JobPlan, { rows }: Computed, times: Ranges): Relation {
  return rows ? during(parquet([rows.path]), times) : emptyRows(job.plan.columns);
}

/** The patch that turns a snapshot's rows into the computed ones. */
export async function writeDifference(
  task: Task,
  snapshot: Snapshot,
  job: JobSpec,
  computed: Computed,
  revision: number,
): Promise<Written | undefined> {
  const [before, after] = await beforeAndAfter(task, snapshot, job, computed);
  const changes = { rows: unionAll([signed(before, -1), signed(after, 1)]), mayRetract: true };
  return writeRows(task, job.plan.columns, patchOf(job.plan.columns, changes, revision), "patch");
}

/** Patches for how a job's results at some times change from one coverage. Undefined if that doesn't fit in memory. */
export async function computeChanges(
  increment: Increment,
  times: Ranges,
  revision: number,
): Promise<Computed | undefined> {
  const { task, job, fallbacks } = increment;
  if (fallbacks.recomputes) return undefined;
  const write = (columns: Schema, changes: Changes | undefined): Promise<Written | undefined> | undefined =>
    changes && writeRows(task, columns, patchOf(columns, changes, revision), "patch");
  try {
    return await withFallbacks(increment, async () => {
      const rejects: Relation[] = [];
      const rows = await write(job.plan.columns, await changesOf({ ...increment, rejects }, job.plan, times, ""));
      if (rejects.length === 0) return { times, rows, rejects: undefined };
      const rejected = netChanges(rejectColumns, during(unionAll(rejects), times));
      return { times, rows, rejects: await write(rejectColumns, { rows: rejected, mayRetract: true }) };
    });
  } catch (error) {
    if (!(error instanceof OutOfMemoryError)) throw error;
    fallbacks.recomputes = true;
    await increment.operatorState.drop(task.sql);
    return undefined;
  }
}

export async function publishChanges(
  job: JobSpec,
  publication: StagedResults,
  { times, rows, rejects }: Computed,
): Promise<void> {
  await publication.patch(rowsTable(job), times, rows);
  await publication.patch(rejectsTable(job), times, rejects);
}
