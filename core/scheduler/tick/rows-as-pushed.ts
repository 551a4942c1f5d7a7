import { retractionsFirst } from "../../base/live/signed-rows.ts";
import { type SignedRow, withSignOf } from "../../base/live/values.ts";
import { resultsSource } from "../../catalog/job/result-changes.ts";
import type { JobPlan, Overlay } from "../../operators/common/evaluation/evaluation.ts";
import { relationOfRows } from "../../operators/common/live/through-sql.ts";
import { withSign } from "../../sql/changes.ts";
import { unionAll } from "../../sql/text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import type { SourceChanges } from "./mailbox.ts";

/**
 * Makes a job's stored rows into those that its reader's operators have taken in. A tick may have stored changes that are
 * still `waiting` to be pushed, and may not yet have stored some that have been `pushed`.
 */
export function rowsAsPushed(
  task: SqlTask,
  job: JobPlan,
  pushed: readonly SourceChanges[],
  waiting: readonly SourceChanges[],
): Overlay {
  const inOrder = (all: readonly SourceChanges[]): SignedRow[] =>
    all.filter(({ stream }) => stream === resultsSource(job.name)).flatMap(({ records }) => retractionsFirst(records));
  // Each id's last pushed change says what its row is. So does its first waiting one, once that is undone.
  const undone = inOrder(waiting).map((row) => withSignOf(row, row.sign > 0 ? -1 : 1));
  const byId = new Map([...inOrder(pushed), ...undone.toReversed()].map((row) => [row.id, row]));
  if (byId.size === 0) return (stored) => stored;
  const patch = relationOfRows(task, job.plan.columns, [...byId.values()]);
  return (stored) => unionAll([`(FROM ${stored} ANTI JOIN ${patch} USING (_id))`, withSign(patch, 1)]);
}
