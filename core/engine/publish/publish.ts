import { conflict } from "../../base/errors.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { RevisionOutcome } from "../../catalog/job/transitions.ts";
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
  /** The job's revision when the work began. The results replace exactly that revision's. */
  readonly baseRevision: number;
  /** Applied in order, so a later one can replace an earlier one's rows. */
  readonly staged: readonly StagedResults[];
  readonly outcome: RevisionOutcome;
  /** Runs first in the commit, and throws if this process may no longer write the job. */
  readonly guard?: Guard;
  /** Writes whatever else must be committed with the results. */
  readonly alsoCommit?: (draft: Draft) => void;
}

/**
 * The only way in which a job gets new results. One commit lists their files, queues the changes for the job's sinks,
 * and records which records they include. If anything else has published meanwhile, it throws a conflict instead.
 */
export async function publish(task: CatalogTask, job: JobSpec, publication: Publication): Promise<void> {
  const { baseRevision, staged, outcome, guard, alsoCommit } = publication;
  await task.catalog.commit((draft) => {
    guard?.(draft);
    const entry = currentEntry(draft, job);
    const isFencedOut = entry.fence?.owner !== task.id && isFenced(entry, task.host, timeOf(draft.stamp));
    if (entry.revision !== baseRevision || isFencedOut)
      throw conflict(`The results of "${job.name}" changed while new ones were being computed.`);
    for (const results of staged) results.list(draft);
    publishRevision(draft, job, outcome);
    alsoCommit?.(draft);
  });
}
