import { hasSinks } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import type { Relation } from "../../sql/text.ts";
import { type ResultFile, writeResults } from "../../storage/results/write-results.ts";
import type { ReadTask } from "../../storage/tasks/task.ts";
import { timesOfFile } from "../compute/difference.ts";
import type { Cause, StagedResults } from "../publish/staged-results.ts";

/**
 * Tells a job's sinks and readers of a patch to rows that were sealed, and gives it as a file.
 */
export async function announceSealedChanges(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobPlan,
  staged: StagedResults,
  patch: Relation,
  cause: Cause,
): Promise<ResultFile | undefined> {
  const file = await writeResults(task, job.plan.columns, patch, "patch");
  if (!file) return undefined;
  staged.noteChanged(await timesOfFile(task, file), cause);
  if (hasSinks(snapshot, job.name)) await staged.queueForSinks(file, cause);
  return file;
}
