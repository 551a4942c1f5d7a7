import { contains } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { SinkCursor, SinkRejects } from "../../catalog/entries.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { Table } from "../../sql/session.ts";
import type { StorageTask } from "../../storage/tasks/task.ts";
import { changesInMemory, dateOf } from "./changes-in-memory.ts";
import { deliveryRows } from "./delivery-rows.ts";
import type { OfferedRows } from "./offer.ts";
import type { DeliveryPlan } from "./plan-delivery.ts";

/** One delivery: new changes, and files of rejects to try again. */
export interface NextDelivery {
  readonly plan: DeliveryPlan;
  readonly retried: readonly SinkRejects[];
}

/** A delivery's changes: from memory if they can be, and from the job's files otherwise. */
export function offeredRows(
  startTask: () => Promise<StorageTask>,
  snapshot: Snapshot,
  job: JobSpec,
  cursor: SinkCursor,
  { plan, retried }: NextDelivery,
): OfferedRows {
  let table: Promise<Table> | undefined;
  const read = async (): Promise<Table> => {
    const task = await startTask();
    return task.sql.table(await deliveryRows(task, task.pin(snapshot), job, cursor, plan, retried));
  };
  return {
    inMemory: retried.length > 0 ? undefined : changesInMemory(job, cursor, plan),
    session: async () => (await startTask()).sql,
    table() {
      table ??= read();
      return table;
    },
  };
}

/** Whether any of a delivery's changes may be to a row that the sink has refused before. */
export function mayReplaceRejects({ inMemory }: OfferedRows, files: readonly SinkRejects[]): boolean {
  if (!inMemory) return true;
  const times = files.map(({ times }) => ({ from: dateOf(times.from).getTime(), to: dateOf(times.to).getTime() + 1 }));
  return times.length > 0 && inMemory.some((batch) => batch.some(({ time }) => contains(times, time.getTime())));
}
