import type { Ranges } from "../../base/time/ranges.ts";
import { union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { RerunReport } from "../../catalog/cluster/entries.ts";
import { withoutSealed } from "../../catalog/job/seal.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import { patchOf, signed } from "../../sql/changes.ts";
import { during, emptyRows, names, parquet, type Relation, unionAll } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import { type ResultFile, writeResults } from "../../storage/results/write-results.ts";
import { bucketsOf } from "../../storage/source/measure.ts";
import type { ReadTask, SqlTask } from "../../storage/tasks/task.ts";
import type { Computed } from "./compute.ts";
import { rowsTable } from "./tables.ts";

/** The published rows at the times that were computed, and the computed rows that are to replace them. None is sealed. */
export async function beforeAndAfter(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  computed: Computed,
): Promise<{ readonly before: Relation; readonly after: Relation }> {
  const times = withoutSealed(snapshot, job.name, computed.times);
  return {
    before: await readResults(task, snapshot, rowsTable(job), times),
    after: computedRows(job, computed, times),
  };
}

/** The rows that were computed for some times. */
export function computedRows(job: JobPlan, { rows }: Computed, times: Ranges): Relation {
  return rows ? during(parquet([rows.path]), times) : emptyRows(job.plan.columns);
}

/** The patch that turns a snapshot's rows into the computed ones. Its outbox entry says which revision it is. */
export async function writeDifference(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  computed: Computed,
): Promise<ResultFile | undefined> {
  const { before, after } = await beforeAndAfter(task, snapshot, job, computed);
  const changes = { rows: unionAll([signed(before, -1), signed(after, 1)]), mayRetract: true };
  return writeResults(task, job.plan.columns, patchOf(job.plan.columns, changes, 0), "patch");
}

/** The times of a file's rows, in few ranges. One late row doesn't bring in the month between it and the others. */
export async function timesOfFile({ sql }: SqlTask, { path }: ResultFile): Promise<Ranges> {
  return union(await bucketsOf(sql, `(SELECT _time AS t FROM ${parquet([path])})`));
}

/** How many rows would be added, changed and removed if the computed results replaced a snapshot's. */
export async function countDifference(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  results: readonly Computed[],
): Promise<Pick<RerunReport, "added" | "changed" | "removed">> {
  const sum = { added: 0, changed: 0, removed: 0 };
  const differs = [...names(job.plan.columns), "_time"]
    .map((name) => `a.${name} IS DISTINCT FROM b.${name}`)
    .join(" OR ");
  for (const computed of results) {
    const { before, after } = await beforeAndAfter(task, snapshot, job, computed);
    const [[added = 0, changed = 0, removed = 0] = []] =
      await task.sql.numbers(`SELECT count(*) FILTER (a._time IS NULL),
      count(*) FILTER (a._time IS NOT NULL AND b._time IS NOT NULL AND (${differs})), count(*) FILTER (b._time IS NULL)
      FROM ${before} a FULL JOIN ${after} b ON a._id = b._id`);
    sum.added += added;
    sum.changed += changed;
    sum.removed += removed;
  }
  return sum;
}
