import { intersect, type Ranges, subtract } from "../../../base/time/ranges.ts";
import type { JobSpec } from "../../../builder/job.ts";
import type { Layer } from "../../../catalog/entries.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import { quote } from "../../../sql/text.ts";
import { layersOf, type ResultTable, readResults } from "../../../storage/results/read-results.ts";
import type { ReadTask, WriteTask } from "../../../storage/tasks/task.ts";
import { rowsTable } from "../../compute/tables.ts";
import { statusSql } from "../../status.ts";
import type { DeliveryPlan } from "../plan-delivery.ts";
import { storeGivenPatch } from "./given-layers.ts";
import { givenRowsSql, placeOf, rowFieldsSql } from "./given-row.ts";

// A fill reads the job's results as they are now, and after a crash they may be otherwise. So its rows are first
// committed to the effect's table as due, and the calls are made from there. A repeated call then has the same row.

/** Writes the recent rows of a fill as a patch of due rows. Those that the effect remembers already are left out. */
export async function stageFill(
  task: WriteTask,
  snapshot: Snapshot,
  job: JobSpec,
  plan: DeliveryPlan,
  { table, order, recent }: { readonly table: ResultTable; readonly order: number; readonly recent: Ranges },
): Promise<{ readonly layer: Layer | undefined; readonly skipped: number }> {
  const times = intersect(plan.fill, recent);
  const rows = await readResults(task, snapshot, rowsTable(job), times);
  const known = await readResults(task, snapshot, table, times);
  const due = givenRowsSql(`(FROM ${rows} ANTI JOIN ${known} USING (_id))`, {
    state: "'due'",
    ...rowFieldsSql(job.plan.columns),
    status: statusSql(plan.status),
    withdrawals: "0",
    epoch: quote(plan.next.epoch),
    place: String(placeOf(plan.next.revision, 1)),
  });
  const layer = await storeGivenPatch(task, table, due, order);
  return { layer, skipped: await countRows(task, snapshot, job, subtract(plan.fill, recent)) };
}

async function countRows(task: ReadTask, snapshot: Snapshot, job: JobSpec, times: Ranges): Promise<number> {
  if (layersOf(snapshot, rowsTable(job), times).length === 0) return 0;
  const rows = await readResults(task, snapshot, rowsTable(job), times);
  const [[count = 0] = []] = await task.sql.numbers(`SELECT count(*) FROM ${rows}`);
  return count;
}
