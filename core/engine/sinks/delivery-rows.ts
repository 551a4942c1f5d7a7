import { union, until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { SinkCursor, SinkRejects } from "../../catalog/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { inRanges, type Relation, unionAll } from "../../sql/text.ts";
import { patchMarks, readFiles, readResults } from "../../storage/results/read-results.ts";
import type { ReadTask } from "../../storage/tasks/task.ts";
import { rowsTable } from "../compute/tables.ts";
import { statusSql } from "../status.ts";
import type { DeliveryPlan } from "./plan-delivery.ts";
import { readRejects } from "./sink-rejects.ts";

/** The changes of one delivery, in the order in which the sink is to apply them, each with its `_status`. */
export async function deliveryRows(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  cursor: SinkCursor,
  plan: DeliveryPlan,
  retried: readonly SinkRejects[],
): Promise<Relation> {
  const table = rowsTable(job);
  const entries = cursor.given.length > 0 ? plan.entries.map((entry) => ({ entry, times: cursor.given })) : [];
  const changed = (await readFiles(task, snapshot, table.columns, entries, patchMarks)).map(
    (rows) => `(FROM ${rows} WHERE _order > ${cursor.revision} AND _order <= ${plan.next.revision})`,
  );
  const filled = `(SELECT *, false AS _deleted, ${plan.next.revision + 1} AS _order FROM ${await readResults(task, snapshot, table, plan.fill)})`;
  let rows = unionAll([...changed, filled]);
  if (retried.length > 0) {
    // A reject that also has a new change is tried once, as that change.
    const again = `(FROM ${await retriedRows(task, snapshot, job, retried)} ANTI JOIN ${rows} USING (_id))`;
    rows = unionAll([again, rows]);
  }
  return `(SELECT *, ${statusSql(plan.status)} AS _status FROM ${rows} ORDER BY _order, _deleted DESC, _time, _id)`;
}

/**
 * The rejects to try again, each with the values that its row has now. A delete, or a row that has passed the job's
 * `keep`, is sent as it was when it was refused.
 */
async function retriedRows(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  files: readonly SinkRejects[],
): Promise<Relation> {
  const rejects = await readRejects(task, snapshot, job, files);
  const published = await readResults(task, snapshot, rowsTable(job), union(files.map(({ times }) => times)));
  const current = await task.sql.table(
    `(SELECT *, false AS _deleted FROM ${published} SEMI JOIN ${rejects} USING (_id))`,
  );
  const isExpired = inRanges("_time", until(jobIn(snapshot, job).keptFrom));
  const gone = `(SELECT * EXCLUDE (_reason, _order) FROM ${rejects} ANTI JOIN ${current.name} USING (_id)
    WHERE _deleted OR ${isExpired})`;
  return `(SELECT *, 0 AS _order FROM ${unionAll([current.name, gone])})`;
}
