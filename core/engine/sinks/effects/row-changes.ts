import type { Ranges } from "../../../base/time/ranges.ts";
import type { JobSpec } from "../../../builder/job.ts";
import type { SinkCursor } from "../../../catalog/entries.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import { rowTextSql } from "../../../sql/live-rows.ts";
import { quote, type Relation } from "../../../sql/text.ts";
import { type ResultTable, readResults } from "../../../storage/results/read-results.ts";
import type { ReadTask, SqlTask, StorageTask } from "../../../storage/tasks/task.ts";
import { statusAt } from "../../status.ts";
import { revisionsInMemory } from "../changes-in-memory.ts";
import { deliveryRows } from "../delivery-rows.ts";
import type { DeliveryPlan } from "../plan-delivery.ts";
import { fromStored, givenColumns, givenRowsSql, placeOf, rowFields, rowFieldsSql } from "./given-row.ts";
import type { RowChange } from "./plan-call.ts";

export type RowChanges = AsyncIterable<readonly RowChange[]>;

/** The changes in a delivery's entries, in order and in batches: from memory if they can be. Its fill is left out. */
export async function* queuedChanges(
  startTask: () => Promise<StorageTask>,
  snapshot: Snapshot,
  job: JobSpec,
  cursor: SinkCursor,
  delivery: DeliveryPlan,
): RowChanges {
  const plan = { ...delivery, fill: [] };
  const { columns } = job.plan;
  const { epoch } = cursor;
  const inMemory = revisionsInMemory(job, cursor, plan);
  for (const { revision, rows } of inMemory ?? []) {
    yield rows.map((row) => ({
      id: row.id,
      time: row.time,
      ...(row.sign > 0 ? rowFields(columns, row) : { row: null, schema: null }),
      status: statusAt(plan.status, row.time),
      epoch,
      place: placeOf(revision, row.sign),
    }));
  }
  if (inMemory) return;

  const task = await startTask();
  const { row, schema } = rowFieldsSql(columns);
  const changes = givenRowsSql(await deliveryRows(task, task.pin(snapshot), job, cursor, plan, []), {
    state: "NULL",
    row: `CASE WHEN NOT _deleted THEN ${row} END`,
    schema: `CASE WHEN NOT _deleted THEN ${schema} END`,
    status: "_status",
    withdrawals: "0",
    epoch: quote(epoch),
    place: `2 * _order + (NOT _deleted)::INTEGER`,
  });
  yield* batchesOf(task, changes);
}

/** The rows of an effect's table that are still due, at some times. */
export async function* dueRows(task: ReadTask, snapshot: Snapshot, table: ResultTable, times: Ranges): RowChanges {
  const rows = await readResults(task, snapshot, table, times);
  yield* batchesOf(task, `(FROM ${rows} WHERE state = 'due' ORDER BY _time, _id)`);
}

async function* batchesOf({ sql }: SqlTask, rows: Relation): RowChanges {
  for await (const page of sql.pages(await sql.table(rows), [rowTextSql(givenColumns)]))
    yield page.map(([text]) => fromStored(JSON.parse(text as string)));
}
