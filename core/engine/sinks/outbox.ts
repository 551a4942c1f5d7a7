import { assert, conflict } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { takeWhileUnder } from "../../base/take-while-under.ts";
import { allTime, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { deliveredRevision, isChangelogEntry, removeFromChangelog } from "../../catalog/job/changelog.ts";
import type { QueuedChanges } from "../../catalog/job/outbox.ts";
import { changesAfter, isFromRerun, listOutboxEntry, retireOutboxEntry } from "../../catalog/job/outbox.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Guard } from "../../catalog/leases.ts";
import { isStored } from "../../catalog/objects.ts";
import { schemaIn } from "../../catalog/schemas.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { unionAll } from "../../sql/text.ts";
import { patchMarks, readFiles } from "../../storage/results/read-results.ts";
import { storeOutboxEntry, writeResults } from "../../storage/results/write-results.ts";
import type { TaskContext } from "../../storage/tasks/task-runner.ts";
import { inputStatus, jobStatus } from "../status.ts";

/** Output times whose rows will not change while records are on time. */
export function settledTimes(snapshot: Snapshot, job: JobSpec): Ranges {
  const { complete, outdated, sealed } = jobStatus(snapshot, job);
  const { provisional } = inputStatus(snapshot, job.plan, jobIn(snapshot, job).extents);
  return union(sealed, subtract(union(complete, outdated), provisional));
}

/**
 * The outbox entries to merge into one, once too many are inline in the catalog or too many are small objects. So
 * however long a sink is down, the outbox grows by only one entry for each delivery's worth of rows.
 */
export function planPack(snapshot: Snapshot, job: string): QueuedChanges[] {
  // An entry of the changelog stays where it is for as long as the job's results need it too.
  const small = changesAfter(snapshot, job, deliveredRevision(snapshot, job)).filter(
    (entry) => entry.rows < limits.deliveryRowsMax && !(isChangelogEntry(entry) && entry.ranges.length > 0),
  );
  const inline = small.filter(({ file }) => !isStored(file));
  const stored = small.filter(({ file }) => isStored(file));
  const group = groupToMerge(inline) ?? groupToMerge(stored) ?? [];
  return takeWhileUnder(group, ({ rows }) => rows, limits.deliveryRowsMax);
}

/** If there are too many entries, the first two or more that can share a file: with one cause, and the same columns. */
function groupToMerge(entries: readonly QueuedChanges[]): QueuedChanges[] | undefined {
  if (entries.length <= limits.outboxEntriesMax) return undefined;
  const likeEntries = (entry: QueuedChanges): QueuedChanges[] =>
    entries.filter((other) => isFromRerun(other) === isFromRerun(entry) && other.schema === entry.schema);
  const first = entries.find((entry) => likeEntries(entry).length > 1);
  return first && likeEntries(first);
}

/** Moves what a lagging sink has yet to take out of the catalog and into the store, as `planPack` chose. */
export async function packOutbox(
  context: TaskContext,
  snapshot: Snapshot,
  job: string,
  entries: readonly QueuedChanges[],
  guard: Guard,
  signal: AbortSignal,
): Promise<void> {
  const [first] = entries;
  assert(first, "a pack has entries");
  await context.tasks.run(signal, async (task) => {
    const table = { job, name: "rows", columns: schemaIn(task.pin(snapshot), first.schema) } as const;
    const files = await readFiles(
      task,
      snapshot,
      table.columns,
      entries.map((entry) => ({ entry, times: [allTime] })),
      patchMarks,
    );
    const written = await writeResults(task, table.columns, unionAll(files), "patch");
    const lastRevision = Math.max(...entries.map(({ revision }) => revision));
    const packed = written && (await storeOutboxEntry(task, table, written, isFromRerun(first)));
    await context.catalog.commit((draft) => {
      guard(draft);
      if (entries.some(({ id }) => !draft.get("outbox", id, job) && !draft.get("changelog", id, job)))
        throw conflict(`The sinks of "${job}" moved on during packing.`);
      for (const entry of entries) {
        if (isChangelogEntry(entry)) removeFromChangelog(draft, job, entry);
        else retireOutboxEntry(draft, job, entry);
      }
      if (packed) listOutboxEntry(draft, job, { ...packed, revision: lastRevision });
    });
  });
}
