import { allTime, intersect, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { upstreamJobsOf } from "../../operators/common/analysis/tree.ts";
import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import { isForReaders, ledgerTable } from "../../operators/results/ledger.ts";
import { rowMarks } from "../../sql/changes.ts";
import type { Table } from "../../sql/session.ts";
import { during, type Relation, unionAll } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import { bucketsOf } from "../../storage/source/measure.ts";
import type { ReadTask } from "../../storage/tasks/task.ts";
import { rowsTable } from "../compute/tables.ts";
import type { EarlierEvaluations } from "../publish/earlier-evaluations.ts";
import { needingVanished } from "../staleness.ts";
import { readSealHistory, standingSeals } from "./seal-history.ts";
import { readTodaysRows } from "./todays-rows.ts";

/** How to find the rows that have an erased value in them. Each method gives their `_id`s, as `_key`. */
export interface ValueSearch {
  /** The sealed times at which today's answer could not be computed again without the records. */
  readonly times: Ranges;
  /** The rows that are the erased person's own, since they have the value in the erased column. */
  carrying(rows: Relation): Promise<Relation>;
  /** The rows that have its text anywhere. */
  mentioning(rows: Relation): Promise<Relation>;
}

/** What becomes of the sealed rows that include erased records. */
export interface SealedErasure {
  /** The `_time` and `_id` of those rows, and ranges that cover their times. */
  readonly erased: Table;
  readonly times: Ranges;
  /** Those of them whose adjustments stay, since other people's late records may be among them. */
  readonly shared: Relation;
  /** What they are sealed as from now on, and what today's answer has for them. */
  readonly resealed: Relation;
  readonly today: Relation;
}

export function among(rows: Relation, chosen: Relation): Relation {
  return `(FROM ${rows} SEMI JOIN ${chosen} USING (${rowMarks}))`;
}

export function besides(rows: Relation, chosen: Relation): Relation {
  return `(FROM ${rows} ANTI JOIN ${chosen} USING (${rowMarks}))`;
}

export async function timesOf({ sql }: ReadTask, rows: Relation): Promise<Ranges> {
  return union(await bucketsOf(sql, `(SELECT _time AS t FROM ${rows})`));
}

/** The whole ledger, with the `_time` and `_id` of the row that each line adjusts. */
export async function linesByRow(task: ReadTask, snapshot: Snapshot, job: JobPlan): Promise<Relation> {
  const ledger = await readResults(task, snapshot, ledgerTable(job), [allTime]);
  return `(SELECT * REPLACE (_row_time AS _time, _row_id AS _id) FROM ${ledger})`;
}

/** The `_time` and `_id` of each row whose sealed values, or whose adjustments, include records that have been erased. */
export async function rowsWithErasedRecords(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobPlan,
  search: ValueSearch,
): Promise<Table> {
  const sealed = await readResults(task, snapshot, rowsTable(job), search.times);
  const searched = unionAll([await linesByRow(task, snapshot, job), sealed]);
  return task.sql.table(`(SELECT DISTINCT ${rowMarks} FROM ${searched}
    WHERE _cause = 'erasure' OR _id IN (FROM ${await search.carrying(searched)}))`);
}

/**
 * Most such rows become today's answer, or go. But a total that has adjustments must not take in the late records that those
 * bill, so it is computed again from the offsets of its seal. Without `earlier`, which has the job's code, it stays as it is.
 */
export async function planSealedErasure(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobPlan,
  search: ValueSearch,
  earlier: EarlierEvaluations | undefined,
): Promise<SealedErasure> {
  const erased = await rowsWithErasedRecords(task, snapshot, job, search);
  const times = await timesOf(task, erased.name);
  const stored = among(await readTodaysRows(task, snapshot, job, times), erased.name);
  const { name: today } = await task.sql.table(
    `(FROM ${stored} WHERE _id NOT IN (FROM ${await search.carrying(stored)}))`,
  );

  const sealed = await readResults(task, snapshot, rowsTable(job), times);
  const lines = among(await linesByRow(task, snapshot, job), today);
  const withValue = await search.mentioning(unionAll([lines, among(sealed, today)]));
  const { name: shared } = await task.sql.table(
    `(SELECT DISTINCT ${rowMarks} FROM ${lines} WHERE ${isForReaders} AND _id NOT IN (FROM ${withValue}))`,
  );

  // Another job keeps no earlier rows, so a job that reads one can't be computed as it was at a seal.
  const sharedTimes = earlier && upstreamJobsOf(job.plan).length === 0 ? await timesOf(task, shared) : [];
  const computable =
    sharedTimes.length > 0 ? subtract(sharedTimes, needingVanished(snapshot, job.plan, jobIn(snapshot, job))) : [];
  const pieces: Relation[] = [];
  let asSealed = times;
  for (const seal of standingSeals(await readSealHistory(task, snapshot, job.name))) {
    const own = intersect(computable, [{ from: seal.from, to: seal.to }]);
    if (!earlier || own.length === 0) continue;
    pieces.push(await earlier.rowsAt(seal.coverage, own));
    asSealed = subtract(asSealed, own);
  }
  const resealed = unionAll([besides(today, shared), among(unionAll([during(sealed, asSealed), ...pieces]), shared)]);
  return { erased, times, shared, resealed: (await task.sql.table(resealed)).name, today };
}
