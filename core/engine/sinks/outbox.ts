import { assert, conflict } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { takeWhileUnder } from "../../base/take-while-under.ts";
import { allTime, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { deliveredRevision, isChangelogEntry, removeFromChangelog } from "../../catalog/job/changelog.ts";
import type { QueuedChanges } from "../../catalog/job/outbox.ts";
import { changesAfter, isFromRerun, listOutboxEntry, retireOutboxEntry } from "../../catalog/job/outbox.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { addSink, removeSink, retireDelivered, startMemory } from "../../catalog/job/sinks.ts";
import { isNeverComputed } from "../../catalog/job/slices.ts";
import { voidRefreshesUnderWay } from "../../catalog/job/transitions.ts";
import type { Guard } from "../../catalog/leases.ts";
import { isStored } from "../../catalog/objects.ts";
import { schemaIn } from "../../catalog/schemas.ts";
import type { Draft, Snapshot } from "../../catalog/snapshot.ts";
import type { SinkConnector } from "../../ports/sink.ts";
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
 * Brings the catalog's list of a job's sinks into line with its config. A new sink is sent changes from this revision
 * on.
 */
export function registerSinks(draft: Draft, job: JobSpec): void {
  const added = job.sinks.filter(({ name }) => !draft.get("sink", name, job.name));
  for (const { name } of draft.all("sink", job.name))
    if (!job.sinks.some((sink) => sink.name === name)) removeSink(draft, job.name, name);
  const { revision } = jobIn(draft, job);
  // A refresh that is under way saw no such sink, and would publish nothing for it.
  if (added.length > 0) voidRefreshesUnderWay(draft, job.name);
  for (const sink of added) addSink(draft, job.name, sink.name, revision, historyOf(draft, job, sink));
  for (const sink of added.filter(({ effect }) => effect)) startMemory(draft, job.name, sink.name);
  retireDelivered(draft, job.name);
}

/** The output times whose present rows a new sink is never to be given. */
function historyOf(snapshot: Snapshot, job: JobSpec, sink: SinkConnector<never>): Ranges {
  if (sink.history ?? true) return [];
  if (sink.when !== "complete") return [allTime];
  const { slices, extents } = jobIn(snapshot, job);
  const computed = union(slices.filter((slice) => !isNeverComputed(slice)));
  const { provisional, partial } = inputStatus(snapshot, job.plan, extents);
  return subtract(computed, union(provisional, partial));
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
