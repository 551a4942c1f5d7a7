import type { Snapshot } from "../../catalog/snapshot.ts";
import { carriedColumns } from "../../operators/common/analysis/carried-columns.ts";
import { allStreamsOf } from "../../operators/common/analysis/tree.ts";
import type { Step } from "../../operators/step.ts";
import { type Relation, unionAll } from "../../sql/text.ts";
import type { ReadTask } from "../../storage/tasks/task.ts";
import { ErasedRows } from "./erased-rows.ts";

/** The ids of the rows that a patch of a job's results deletes, and that have an erased value of one of its streams. */
export async function erasedDeletes(
  task: ReadTask,
  snapshot: Snapshot,
  plan: Step,
  patch: Relation,
): Promise<Relation> {
  const deletes = `(FROM ${patch} WHERE _deleted)`;
  const found = ["(SELECT NULL::VARCHAR AS _key LIMIT 0)"];
  for (const stream of allStreamsOf(plan)) {
    const erased = new ErasedRows(task, snapshot, stream);
    const carried = carriedColumns(plan, stream.name, erased.columns);
    found.push(
      await erased.carrying(deletes, "_id", plan.columns, carried),
      await erased.mentioning(deletes, "_id", "_id"),
    );
  }
  return (await task.sql.table(unionAll(found))).name;
}
