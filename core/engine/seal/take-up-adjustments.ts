import type { JobSpec } from "../../builder/job.ts";
import { hasSinks, jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { Relation } from "../../sql/text.ts";
import { writeResults } from "../../storage/results/write-results.ts";
import type { ReadTask } from "../../storage/tasks/task.ts";
import { timesOfFile } from "../compute/difference.ts";
import { rowsTable } from "../compute/tables.ts";
import type { StagedResults } from "../publish/staged-results.ts";

/**
 * Makes some sealed rows into today's answer, given their rows of `adjustedTable`, and says how many change. Sinks get the
 * changes as a re-run's. No effect is called, since an adjustment may have been acted on already.
 */
export async function takeUpAdjustments(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  staged: StagedResults,
  adjusted: Relation,
): Promise<number> {
  const order = jobIn(snapshot, job).revision + 1;
  const changes = `(SELECT *, _removed AS _deleted, ${order}::BIGINT AS _order FROM ${adjusted})`;
  const patch = await writeResults(task, job.plan.columns, changes, "patch");
  if (!patch) return 0;
  const times = await timesOfFile(task, patch);
  staged.noteChanged(times, "rerun");
  await staged.patch(rowsTable(job), times, patch);
  if (hasSinks(snapshot, job.name)) await staged.queueForSinks(patch, "rerun");
  return patch.rows;
}
