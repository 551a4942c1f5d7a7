import { allTime, overlaps, type Ranges, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { sealedTimesIn } from "../../catalog/job/seal.ts";
import { unguarded } from "../../catalog/leases.ts";
import { schemaId } from "../../catalog/schemas.ts";
import { type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import { ledgerTable } from "../../operators/results/ledger.ts";
import { patchOf, signed } from "../../sql/changes.ts";
import { during, type Relation, unionAll } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import { writeResults } from "../../storage/results/write-results.ts";
import type { ReadTask, StorageTask } from "../../storage/tasks/task.ts";
import { rowsTable } from "../compute/tables.ts";
import { EarlierEvaluations } from "../publish/earlier-evaluations.ts";
import { behindFence, raiseFence } from "../publish/fence.ts";
import { StagedResults } from "../publish/staged-results.ts";
import { adjustedRows } from "./adjust.ts";
import { announceSealedChanges } from "./announce-changes.ts";
import { hashRows } from "./hash-rows.ts";
import {
  among,
  besides,
  linesByRow,
  planSealedErasure,
  type SealedErasure,
  timesOf,
  type ValueSearch,
} from "./plan-sealed-erasure.ts";
import { checkNotFenced, publishSealEvents } from "./seal.ts";
import { readSealHistory, rehash, type SealEvent, standingSeals } from "./seal-history.ts";
import { adjustedTable, causeFlags } from "./tables.ts";

/** Takes erased records out of a job's sealed rows in one commit, gives their seals new hashes, and counts the rows. */
export async function eraseFromSealed(
  task: StorageTask,
  job: JobPlan & { readonly code: JobSpec | undefined },
  operatorState: OperatorState,
  search: ValueSearch,
): Promise<number> {
  const { snapshot } = await task.catalog.commit((draft) => {
    checkNotFenced(task, draft, job);
    raiseFence(task, draft, job, sealedTimesIn(draft, job.name));
  });
  return behindFence(task, job, async () => {
    const earlier = job.code && new EarlierEvaluations(task, snapshot, job.code, operatorState);
    const plan = await planSealedErasure(task, task.pin(snapshot), job, search, earlier);
    const { erased, times, resealed } = plan;
    const sealedAt = (some: Ranges): Promise<Relation> => readResults(task, snapshot, rowsTable(job), some);
    const rowsAt = async (some: Ranges): Promise<Relation> =>
      unionAll([besides(await sealedAt(some), erased.name), during(resealed, some)]);

    const staged = new StagedResults(task, job, { changesSealedRows: true });
    const { columns } = job.plan;
    const changes = unionAll([signed(among(await sealedAt(times), erased.name), -1), signed(resealed, 1)]);
    await announceSealedChanges(
      task,
      snapshot,
      job,
      staged,
      patchOf(columns, { rows: changes, mayRetract: true }, 0),
      "rerun",
    );
    await staged.replace(rowsTable(job), times, await writeResults(task, columns, await rowsAt(times), "base"));
    await stageAdjusted(task, snapshot, job, staged, plan);
    staged.noteErased(union(times, await stageLedger(task, snapshot, job, staged, plan)));

    const events = await resealings(task, snapshot, job, times, rowsAt);
    const { to = allTime.from, isPaused } = jobIn(snapshot, job).seal ?? {};
    const state = { to, isPaused, schema: schemaId(columns) };
    await publishSealEvents(task, job, { snapshot, times, events, state, guard: unguarded }, staged);
    return erased.rows;
  });
}

async function stageAdjusted(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobPlan,
  staged: StagedResults,
  plan: SealedErasure,
): Promise<void> {
  const { erased, times, resealed, today } = plan;
  const table = adjustedTable(job);
  const causes = causeFlags(`(FROM ${await linesByRow(task, snapshot, job)} WHERE _cause <> 'erasure')`);
  const rows = unionAll([
    besides(await readResults(task, snapshot, table, times), erased.name),
    adjustedRows(job.plan.columns, resealed, today, causes),
  ]);
  await staged.replace(table, times, await writeResults(task, table.columns, rows, "base"));
}

/**
 * Drops the rows' lines, except where they are shared, and gives the times at which they were booked. A shared row keeps the
 * erasure's last word too, under another cause, so that its last line is still today's answer.
 */
async function stageLedger(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobPlan,
  staged: StagedResults,
  { erased, shared }: SealedErasure,
): Promise<Ranges> {
  const ledger = ledgerTable(job);
  const linesAt = async (times: Ranges, join: "SEMI" | "ANTI", rows: Relation): Promise<Relation> =>
    `(FROM ${await readResults(task, snapshot, ledger, times)} a ${join} JOIN ${rows} b ON a._row_time = b._time AND a._row_id = b._id)`;
  const times = await timesOf(task, await linesAt([allTime], "SEMI", erased.name));
  const remaining = unionAll([
    await linesAt(times, "ANTI", erased.name),
    `(SELECT * REPLACE (if(_cause = 'erasure', 'resealed', _cause) AS _cause) FROM ${await linesAt(times, "SEMI", shared)}
      WHERE _cause <> 'erasure' OR _sign > 0)`,
  ]);
  await staged.replace(ledger, times, await writeResults(task, ledger.columns, remaining, "base"));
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
