import { allTime, overlaps, type Ranges, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { sealedTimesIn } from "../../catalog/job/seal.ts";
import { unguarded } from "../../catalog/leases.ts";
import { schemaId } from "../../catalog/schemas.ts";
import { type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import { ledgerTable } from "../../operators/results/ledger.ts";
import { rowMarks } from "../../sql/changes.ts";
import type { Table } from "../../sql/session.ts";
import { names, type Relation, unionAll } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import { writeResults } from "../../storage/results/write-results.ts";
import { bucketsOf } from "../../storage/source/measure.ts";
import type { ReadTask, StorageTask } from "../../storage/tasks/task.ts";
import { rowsTable } from "../compute/tables.ts";
import { behindFence, raiseFence } from "../publish/fence.ts";
import { StagedResults } from "../publish/staged-results.ts";
import { hashRows } from "./hash-rows.ts";
import { checkNotFenced, publishSealEvents } from "./seal.ts";
import { readSealHistory, rehash, type SealEvent, standingSeals } from "./seal-history.ts";
import { adjustedTable } from "./tables.ts";
import { takeUpAdjustments } from "./take-up-adjustments.ts";

/** The `_time` and `_id` of each row whose sealed values, or whose adjustments, include records that have been erased. */
export async function rowsWithErasedRecords(task: ReadTask, snapshot: Snapshot, job: JobSpec): Promise<Table> {
  const lines = await readResults(task, snapshot, ledgerTable(job), [allTime]);
  return task.sql.table(`(SELECT DISTINCT _row_time AS _time, _row_id AS _id FROM ${lines} WHERE _cause = 'erasure')`);
}

/**
 * Seals those rows again as they are today, and drops their adjustments, so that sealed rows and adjustments still add up to
 * today's answer. Their seals get new hashes. It gives the number of rows, and their times.
 */
export async function eraseFromSealed(task: StorageTask, job: JobSpec): Promise<{ rows: number; times: Ranges }> {
  const { snapshot } = await task.catalog.commit((draft) => {
    checkNotFenced(task, draft, job);
    raiseFence(task, draft, job, sealedTimesIn(draft, job.name));
  });
  return behindFence(task, job, async () => {
    const erased = await rowsWithErasedRecords(task, task.pin(snapshot), job);
    const times = await timesOf(task, erased.name);
    const staged = new StagedResults(task, job, { changesSealedRows: true });

    const table = adjustedTable(job);
    const adjusted = await readResults(task, snapshot, table, times);
    const takenUp = `(FROM ${adjusted} SEMI JOIN ${erased.name} USING (${rowMarks}))`;
    const others = `(FROM ${adjusted} ANTI JOIN ${erased.name} USING (${rowMarks}))`;
    await takeUpAdjustments(task, snapshot, job, staged, takenUp);
    await staged.replace(table, times, await writeResults(task, table.columns, others, "base"));
    staged.noteErased(union(times, await dropLines(task, snapshot, job, staged, erased.name)));

    const events = await resealings(task, snapshot, job, takenUp);
    const { to = allTime.from, isPaused } = jobIn(snapshot, job).seal ?? {};
    const state = { to, isPaused, schema: schemaId(job.plan.columns) };
    await publishSealEvents(task, job, { snapshot, times, events, state, guard: unguarded }, staged);
    return { rows: erased.rows, times };
  });
}

async function timesOf({ sql }: ReadTask, rows: Relation): Promise<Ranges> {
  return union(await bucketsOf(sql, `(SELECT _time AS t FROM ${rows})`));
}

/** Takes the lines of some rows out of the ledger, and gives the times at which they were booked. */
async function dropLines(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  staged: StagedResults,
  rows: Relation,
): Promise<Ranges> {
  const ledger = ledgerTable(job);
  const linesAt = async (times: Ranges, join: "SEMI" | "ANTI"): Promise<Relation> =>
    `(FROM ${await readResults(task, snapshot, ledger, times)} a ${join} JOIN ${rows} b ON a._row_time = b._time AND a._row_id = b._id)`;
  const times = await timesOf(task, await linesAt([allTime], "SEMI"));
  await staged.replace(ledger, times, await writeResults(task, ledger.columns, await linesAt(times, "ANTI"), "base"));
  staged.noteChanged(times, "rerun");
  return times;
}

/** A seal whose rows didn't have its hash even before is left as it is, so that `verify` goes on saying so. */
async function resealings(task: ReadTask, snapshot: Snapshot, job: JobSpec, takenUp: Relation): Promise<SealEvent[]> {
  const times = await timesOf(task, takenUp);
  const history = await readSealHistory(task, snapshot, job.name);
  const touched = standingSeals(history).filter((seal) => overlaps([seal], times));
  const seals = (await rehash(task, snapshot, job.name, touched)).filter(({ hash }, at) => hash === touched[at]?.hash);
  if (seals.length === 0) return [];

  const { columns } = job.plan;
  const rows = unionAll([
    `(FROM ${await readResults(task, snapshot, rowsTable(job), union(seals))} ANTI JOIN ${takenUp} USING (${rowMarks}))`,
    `(SELECT ${[...names(columns), ...rowMarks]} FROM ${takenUp} WHERE NOT _removed)`,
  ]);
  const hashes = await hashRows(task, columns, rows, seals);
  const at = timeOf(snapshot.stamp);
  return seals.flatMap((seal, index): SealEvent[] => [
    { action: "erase", at, from: seal.from, to: seal.to },
    { ...seal, ...hashes[index], action: "reseal", at, schema: schemaId(columns) },
  ]);
}
