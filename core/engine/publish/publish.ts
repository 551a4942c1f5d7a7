import { conflict } from "../../base/errors.ts";
import { overlaps, union } from "../../base/time/ranges.ts";
import type { JobEntry } from "../../catalog/job/entries.ts";
import { revisionsBesideTicks } from "../../catalog/job/read.ts";
import { timesThatDiffer } from "../../catalog/job/slices.ts";
import type { JobVersion, RevisionOutcome } from "../../catalog/job/transitions.ts";
import { publishRevision } from "../../catalog/job/transitions.ts";
import type { Guard } from "../../catalog/leases.ts";
import { isFenced } from "../../catalog/leases.ts";
import type { Draft } from "../../catalog/snapshot.ts";
import { timeOf } from "../../catalog/snapshot.ts";
import type { CatalogTask } from "../../storage/tasks/task.ts";
import { currentEntry } from "../versions.ts";
import type { StagedResults } from "./staged-results.ts";

/** New results of one job, from a refresh or a re-run, that are ready to become visible. */
export interface Publication {
  /** The job when the work began. At their own times, the results replace exactly those that it had. */
  readonly base: JobEntry;
  /** Applied in order, so a later one can replace an earlier one's rows. */
  readonly staged: readonly StagedResults[];
  readonly outcome: RevisionOutcome;
  /** Runs first in the commit, and throws if this process may no longer write the job. */
  readonly guard?: Guard;
  /** Writes whatever else must be committed with the results. */
  readonly alsoCommit?: (draft: Draft) => void;
}

/**
 * Gives a job the results of a refresh or a re-run. One commit lists their files, queues the changes for the job's sinks,
 * and records which records they include. It throws a conflict if those results have changed meanwhile.
 */
export async function publish(task: CatalogTask, job: JobVersion, publication: Publication): Promise<void> {
  const { base, staged, outcome, guard, alsoCommit } = publication;
  await task.catalog.commit((draft) => {
    guard?.(draft);
    const entry = currentEntry(draft, job);
    const isFencedOut = entry.fence?.owner !== task.id && isFenced(entry, task.host, timeOf(draft.stamp));
    if (isOvertaken(base, entry, outcome) || isFencedOut)
      throw conflict(`The results of "${job.name}" changed while new ones were being computed.`);
    for (const results of staged) results.list(draft, entry.revision + 1);
    publishRevision(draft, job, outcome);
    alsoCommit?.(draft);
  });
}

/** Ticks at other times are no conflict, so bulk work holds none of them up. */
function isOvertaken(
  base: JobEntry,
  entry: JobEntry,
  { computed, untouched, frozen = [], state }: RevisionOutcome,
): boolean {
  if (entry.revision === base.revision) return false;
  // The state of a `process` step is one for all times.
  if (state || revisionsBesideTicks(entry) !== revisionsBesideTicks(base)) return true;
  const own = union(...computed.map(({ times }) => times), untouched?.times ?? [], frozen);
  return overlaps(own, timesThatDiffer(base.slices, entry.slices));
}
