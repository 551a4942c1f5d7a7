import type { Coverage, Hole } from "../../catalog/entries.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { JobSpec } from "../../plan/job.ts";
import { affectedBy, wholeWindows } from "../../plan/reach.ts";
import { during, parquet } from "../../sql/text.ts";
import type { Task } from "../../task.ts";
import { allTime, overlaps, type Ranges, subtract, union } from "../../time/ranges.ts";
import { type Written, writeRows } from "../results/write-table.ts";
import { rowsTable } from "./compute.ts";
import type { Publication } from "./publication.ts";
import { jobIn, stalenessOf } from "./slices.ts";

/**
 * The times at which a refresh was yet to publish new records. A re-run that gets there first must not mark those
 * changes as its own, or effects would never hear of them. Skipped records that it went back for are its own.
 */
export function owedTimes(
  snapshot: Snapshot,
  job: JobSpec,
  coverage: Coverage,
  skipped: ReadonlyMap<string, readonly Hole[]>,
): Ranges {
  const entry = jobIn(snapshot, job);
  const stale = stalenessOf(snapshot, job.plan, entry, coverage)
    .filter(({ slice }) => slice.coverage && slice.coverage.stamp < coverage.stamp)
    .map((staleness) => staleness.stale);
  const fetched = affectedBy(job.plan, (stream) => union((skipped.get(stream) ?? []).map(({ times }) => times)), entry);
  return subtract(wholeWindows(job.plan, union(...stale)), union(fetched, entry.rebuilding));
}

/** Queues a re-run's patch for the job's sinks, marked as a re-run's except at the `owed` times. */
export async function announceRerun(
  task: Task,
  job: JobSpec,
  publication: Publication,
  patch: Written | undefined,
  { revision, owed }: { readonly revision: number; readonly owed: Ranges },
): Promise<void> {
  const table = rowsTable(job);
  if (!patch || !overlaps(owed, [patch.times])) return publication.announce(table, patch, revision, true);
  for (const [times, rerun] of [
    [subtract([allTime], owed), true],
    [owed, false],
  ] as const) {
    const part = await writeRows(task, table.columns, during(parquet([patch.path]), times), "patch");
    await publication.announce(table, part, revision, rerun);
  }
}
