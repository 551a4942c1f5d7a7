import { allTime, overlaps, type Ranges, union } from "../../base/time/ranges.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { sealedTimesIn } from "../../catalog/job/seal.ts";
import { unguarded } from "../../catalog/leases.ts";
import { schemaId } from "../../catalog/schemas.ts";
import { type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import { ledgerTable } from "../../operators/results/ledger.ts";
import { patchOf, rowMarks, signed } from "../../sql/changes.ts";
import type { Table } from "../../sql/session.ts";
import { during, type Relation, unionAll } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import { writeResults } from "../../storage/results/write-results.ts";
import { bucketsOf } from "../../storage/source/measure.ts";
import type { ReadTask, StorageTask } from "../../storage/tasks/task.ts";
import { rowsTable } from "../compute/tables.ts";
import { behindFence, raiseFence } from "../publish/fence.ts";
import { StagedResults } from "../publish/staged-results.ts";
import { announceSealedChanges } from "./announce-changes.ts";
import { hashRows } from "./hash-rows.ts";
import { checkNotFenced, publishSealEvents } from "./seal.ts";
import { readSealHistory, rehash, type SealEvent, standingSeals } from "./seal-history.ts";
import { adjustedTable } from "./tables.ts";
import { readTodaysRows } from "./todays-rows.ts";

/** How to find the rows that have an erased value in them. */
export interface ValueSearch {
  /** The sealed times at which today's answer could not be computed again without the records. */
  readonly times: Ranges;
  /** Gives the `_id` of each such row, as `_key`. */
  idsWithValue(rows: Relation): Promise<Relation>;
}

/** The `_time` and `_id` of each row whose sealed values, or whose adjustments, include records that have been erased. */
export async function rowsWithErasedRecords(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobPlan,
  search: ValueSearch,
): Promise<Table> {
  const ledger = await readResults(task, snapshot, ledgerTable(job), [allTime]);
  const lines = `(SELECT * REPLACE (_row_time AS _time, _row_id AS _id) FROM ${ledger})`;
  const searched = unionAll([lines, await readResults(task, snapshot, rowsTable(job), search.times)]);
  return task.sql.table(`(SELECT DISTINCT ${rowMarks} FROM ${searched}
    WHERE _cause = 'erasure' OR _id IN (FROM ${await search.idsWithValue(searched)}))`);
}

/**
 * Seals those rows again as they are today, or deletes them if they still have a value, and gives their number. Their
 * adjustments go, so that sealed rows and adjustments still add up to today's answer, and their seals get new hashes.
 */
export async function eraseFromSealed(task: StorageTask, job: JobPlan, search: ValueSearch): Promise<number> {
  const { snapshot } = await task.catalog.commit((draft) => {
    checkNotFenced(task, draft, job);
    raiseFence(task, draft, job, sealedTimesIn(draft, job.name));
  });
  return behindFence(task, job, async () => {
    const erased = await rowsWithErasedRecords(task, task.pin(snapshot), job, search);
    const times = await timesOf(task, erased.name);
    const among = (rows: Relation): Relation => `(FROM ${rows} SEMI JOIN ${erased.name} USING (${rowMarks}))`;
    const besides = (rows: Relation): Relation => `(FROM ${rows} ANTI JOIN ${erased.name} USING (${rowMarks}))`;
    const today = among(await readTodaysRows(task, snapshot, job, times));
    const kept = await task.sql.table(`(FROM ${today} WHERE _id NOT IN (FROM ${await search.idsWithValue(today)}))`);
    const rowsAt = async (some: Ranges): Promise<Relation> =>
      unionAll([besides(await readResults(task, snapshot, rowsTable(job), some)), during(kept.name, some)]);

    const staged = new StagedResults(task, job, { changesSealedRows: true });
    const { columns } = job.plan;
    const sealed = among(await readResults(task, snapshot, rowsTable(job), times));
    const changes = { rows: unionAll([signed(sealed, -1), signed(kept.name, 1)]), mayRetract: true };
    await announceSealedChanges(task, snapshot, job, staged, patchOf(columns, changes, 0));
    await staged.replace(rowsTable(job), times, await writeResults(task, columns, await rowsAt(times), "base"));
    const table = adjustedTable(job);
    const adjusted = besides(await readResults(task, snapshot, table, times));
    await staged.replace(table, times, await writeResults(task, table.columns, adjusted, "base"));
    staged.noteErased(union(times, await dropLines(task, snapshot, job, staged, erased.name)));

    const events = await resealings(task, snapshot, job, times, rowsAt);
    const { to = allTime.from, isPaused } = jobIn(snapshot, job).seal ?? {};
    const state = { to, isPaused, schema: schemaId(columns) };
    await publishSealEvents(task, job, { snapshot, times, events, state, guard: unguarded }, staged);
    return erased.rows;
  });
}

async function timesOf({ sql }: ReadTask, rows: Relation): Promise<Ranges> {
  return union(await bucketsOf(sql, `(SELECT _time AS t FROM ${rows})`));
}

/** Takes the lines of some rows out of the ledger, and gives the times at which they were booked. */
async function dropLines(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobPlan,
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
async function resealings(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobPlan,
  times: Ranges,
  rowsAt: (times: Ranges) => Promise<Relation>,
): Promise<SealEvent[]> {
  const history = await readSealHistory(task, snapshot, job.name);
  const touched = standingSeals(history).filter((seal) => overlaps([seal], times));
  const seals = (await rehash(task, snapshot, job.name, touched)).filter(({ hash }, at) => hash === touched[at]?.hash);
  if (seals.length === 0) return [];

  const { columns } = job.plan;
  const hashes = await hashRows(task, columns, await rowsAt(union(seals)), seals);
  const at = timeOf(snapshot.stamp);
  return seals.flatMap((seal, index): SealEvent[] => [
    { action: "erase", at, from: seal.from, to: seal.to },
    { ...seal, ...hashes[index], action: "reseal", at, schema: schemaId(columns) },
  ]);
}
