import type { Schema } from "../../base/schema/data-type.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage } from "../../catalog/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { readSavedRejects } from "../../operators/aggregate/saved-partials.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import { Fallbacks, withFallbacks } from "../../operators/common/evaluation/fallbacks.ts";
import { addKeyPasses } from "../../operators/common/evaluation/key-passes.ts";
import { rejectColumns } from "../../operators/common/evaluation/rejects.ts";
import { rowsOf } from "../../operators/evaluate.ts";
import { netChanges } from "../../sql/changes.ts";
import { OutOfMemoryError } from "../../sql/explain-error.ts";
import { during, parquet, unionAll } from "../../sql/text.ts";
import { type ResultFile, writeResults } from "../../storage/results/write-results.ts";
import { narrowedTask } from "../../storage/tasks/narrowed-task.ts";
import type { ScanTask, SqlTask, WriteTask } from "../../storage/tasks/task.ts";
import { divide, storedRowCounter } from "./chunks.ts";
import { columnsReadBy } from "./columns-read.ts";

/** Begins an evaluation of a job whose results will include exactly the records of `coverage`. */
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

/** A job's rows and rejects at some times, in local files. A file is undefined if it would be empty. */
export interface Computed {
  readonly times: Ranges;
  readonly rows: ResultFile | undefined;
  readonly rejects: ResultFile | undefined;
}

/** Computes a job's results at some times from nothing. Times that don't fit in memory are cut into pieces, or else by key. */
export async function computeWhole(evaluation: Evaluation, times: Ranges): Promise<Computed> {
  const { task, fallbacks } = evaluation;
  if (piecesOf(evaluation, times).length > 1) return computeInPieces(evaluation, times);

  const tables = task.sql.mark();
  try {
    return await withFallbacks(evaluation, () => computeAtOnce(evaluation, times));
  } catch (error) {
    if (!(error instanceof OutOfMemoryError)) throw error;
    // From now on, take at most half as many rows at a time.
    fallbacks.rowsMax = Math.min(fallbacks.rowsMax, countInputRows(evaluation, times) / 2);
    if (piecesOf(evaluation, times).length <= 1 && !addKeyPasses(evaluation)) throw error;
    await task.sql.dropSince(tables);
    return computeWhole(evaluation, times);
  }
}

/** Times stay in one piece until something has run out of memory. */
function piecesOf(evaluation: Evaluation, times: Ranges): Ranges[] {
  const { job, fallbacks } = evaluation;
  if (fallbacks.rowsMax === Infinity) return [times];
  return divide(job.plan, times, (some) => countInputRows(evaluation, some), fallbacks.rowsMax);
}

/** Sessions are found as the work goes on, so each count uses the extents as they are by then. */
function countInputRows({ snapshot, job, sessions }: Evaluation, times: Ranges): number {
  return storedRowCounter(snapshot, job.plan, sessions.extents)(times);
}

async function computeInPieces(evaluation: Evaluation, times: Ranges): Promise<Computed> {
  const { task, job } = evaluation;
  const pieces: Computed[] = [];
  for (const piece of piecesOf(evaluation, times))
    pieces.push(await task.scoped(() => computeWhole(evaluation, piece)));

  const rowFiles = pieces.flatMap(({ rows }) => rows ?? []);
  const rejectFiles = pieces.flatMap(({ rejects }) => rejects ?? []);
  return {
    times,
    rows: await concatenate(task, job.plan.columns, rowFiles),
    rejects: await concatenate(task, rejectColumns, rejectFiles),
  };
}

async function computeAtOnce(evaluation: Evaluation, times: Ranges): Promise<Computed> {
  const { task, job, coverage, fallbacks } = evaluation;
  const rejects = await readSavedRejects(evaluation);
  const narrowed = narrowedTask(task, columnsReadBy(evaluation));
  const computed = await rowsOf({ ...evaluation, task: narrowed, rejects }, job.plan, times, coverage);
  const rows = await writeResults(task, job.plan.columns, computed, "base", fallbacks.writesSmallGroups);
  if (rejects.length === 0) return { times, rows, rejects: undefined };
  const rejected = netChanges(rejectColumns, during(unionAll(rejects), times));
  return { times, rows, rejects: await writeResults(task, rejectColumns, rejected, "base") };
}

/** There are several pieces only when memory is short. */
async function concatenate(
  task: SqlTask,
  columns: Schema,
  files: readonly ResultFile[],
): Promise<ResultFile | undefined> {
  return files.length > 1
    ? writeResults(task, columns, parquet(files.map(({ path }) => path)), "base", true)
    : files[0];
}
