import type { JobSpec } from "../../builder/job.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { emptyRows, type Relation, unionAll } from "../../sql/text.ts";
import type { ReadTask } from "../../storage/tasks/task.ts";
import { compareRows } from "../compare/compare-rows.ts";
import { differsExactly } from "../compare/pair-rows.ts";
import { zoneOf } from "../compare/plan-zone.ts";
import type { Comparison, ListingOptions } from "../compare/reports.ts";
import type { Computed } from "../compute/compute.ts";
import { beforeAndAfter } from "../compute/difference.ts";

/** The rows that `countDifference` counts, as they are stored and as they would be. */
export async function listDifference(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  results: readonly Computed[],
  listing: ListingOptions,
): Promise<Comparison> {
  const { columns } = job.plan;
  const chunks: Record<"before" | "after", Relation>[] = [{ before: emptyRows(columns), after: emptyRows(columns) }];
  for (const computed of results) chunks.push(await beforeAndAfter(task, snapshot, job, computed));
  // A real re-run pairs rows only within a chunk, and its counts must be the same as these.
  const rowsOn = (side: "before" | "after"): Relation =>
    unionAll(chunks.map((chunk, at) => `(SELECT *, ${at} AS _chunk FROM ${chunk[side]})`));
  const sides = {
    before: { rows: rowsOn("before"), columns },
    after: { rows: rowsOn("after"), columns },
    key: ["_id", "_chunk"],
    differs: differsExactly([...Object.keys(columns), "_time"]),
    zone: zoneOf(job.plan),
  };
  return (await compareRows(task.sql, sides, listing)).comparison;
}
