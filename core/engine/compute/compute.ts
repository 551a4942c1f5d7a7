import type { Schema } from "../../base/schema/data-type.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage } from "../../catalog/entries.ts";
import { jobIn } from "../../catalog/jobs/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { bucketsIn } from "../../catalog/streams/read.ts";
import type { Evaluation, Increment } from "../../operators/common/evaluation/evaluation.ts";
import { Fallbacks, withFallbacks } from "../../operators/common/evaluation/fallbacks.ts";
import { rejectColumns } from "../../operators/common/evaluation/rejects.ts";
import { changesOf, rowsOf } from "../../operators/evaluate.ts";
import type { Changes } from "../../sql/changes.ts";
import { netChanges, patchOf } from "../../sql/changes.ts";
import { OutOfMemoryError } from "../../sql/explain-error.ts";
import { during, parquet, type Relation, unionAll } from "../../sql/text.ts";
import { type ResultFile, writeResults } from "../../storage/results/write-results.ts";
import type { ScanTask, SqlTask, WriteTask } from "../../storage/tasks/task.ts";
import { divide, rowCounter } from "./chunks.ts";

export function evaluationOf(
  task: ScanTask & WriteTask,
  snapshot: Snapshot,
  job: JobSpec,
  coverage: Coverage,
  fallbacks = new Fallbacks(),
): Evaluation {
  const sessions = { extents: jobIn(snapshot, job).extents };
  return { task, snapshot, job, coverage, sessions, replays: new Map(), fallbacks };
}

export interface Computed {
  readonly times: Ranges;
  readonly rows: ResultFile | undefined;
  readonly rejects: ResultFile | undefined;
}

/** A job's results at some times, from nothing, in local files. Times that don't fit in memory are cut into pieces. */
export async function computeWhole(evaluation: Evaluation, times: Ranges): Promise<Computed> {
  const { task, snapshot, job, sessions, fallbacks } = evaluation;
  // Sessions are found as the work goes on, so each count uses the extents as they are by then.
  const inputRows = (some: Ranges): number =>
    rowCounter(job.plan, sessions.extents, (stream) => bucketsIn(snapshot, stream))(some);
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
  const rows = await writeResults(task, job.plan.columns, computed, "base");
  if (rejects.length === 0) return { times, rows, rejects: undefined };
  const rejected = netChanges(rejectColumns, during(unionAll(rejects), times));
  return { times, rows, rejects: await writeResults(task, rejectColumns, rejected, "base") };
}

async function concatenate(
  task: SqlTask,
  columns: Schema,
  files: readonly ResultFile[],
): Promise<ResultFile | undefined> {
  return files.length > 1 ? writeResults(task, columns, parquet(files.map(({ path }) => path)), "base") : files[0];
}

/** Patches for how a job's results at some times change from one coverage. Undefined if that doesn't fit in memory. */
export async function computeChanges(
  increment: Increment,
  times: Ranges,
  revision: number,
): Promise<Computed | undefined> {
  const { task, job, fallbacks } = increment;
  if (fallbacks.recomputes) return undefined;
  const write = (columns: Schema, changes: Changes | undefined): Promise<ResultFile | undefined> | undefined =>
    changes && writeResults(task, columns, patchOf(columns, changes, revision), "patch");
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
