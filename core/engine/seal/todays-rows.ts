import { intersect, type Ranges } from "../../base/time/ranges.ts";
import { sealedTimesIn } from "../../catalog/job/seal.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import { rowMarks } from "../../sql/changes.ts";
import { names, type Relation, unionAll } from "../../sql/text.ts";
import { layersOf, readResults } from "../../storage/results/read-results.ts";
import type { ReadTask } from "../../storage/tasks/task.ts";
import { rowsTable } from "../compute/tables.ts";
import { adjustedTable } from "./tables.ts";

/** The rows that a job would have at some times if none were sealed. They are what its slices describe. */
export async function readTodaysRows(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobPlan,
  times: Ranges,
): Promise<Relation> {
  const published = await readResults(task, snapshot, rowsTable(job), times);
  const sealed = intersect(times, sealedTimesIn(snapshot, job.name));
  if (layersOf(snapshot, adjustedTable(job), sealed).length === 0) return published;
  const adjusted = await readResults(task, snapshot, adjustedTable(job), sealed);
  return unionAll([
    `(FROM ${published} ANTI JOIN ${adjusted} USING (${rowMarks}))`,
    `(SELECT ${[...names(job.plan.columns), ...rowMarks]} FROM ${adjusted} WHERE NOT _removed)`,
  ]);
}
