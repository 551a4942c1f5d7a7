import { invalid } from "../base/errors.ts";
import type { Progress } from "../base/progress.ts";
import { formatInstant } from "../base/time/instant.ts";
import { endRerun } from "../catalog/cluster/reruns.ts";
import { forgetIcebergTables, isInIcebergFolder } from "../catalog/iceberg-tables.ts";
import { isPageKey } from "../catalog/index/pages.ts";
import { trimOutbox } from "../catalog/job/outbox.ts";
import { removeSink } from "../catalog/job/sinks.ts";
import { endSeries, liftFence } from "../catalog/job/transitions.ts";
import { listedFiles, retireUnlisted } from "../catalog/objects.ts";
import { Snapshot, timeOf } from "../catalog/snapshot.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { StoredObject } from "../ports/store.ts";
import type { RepairContext } from "../storage/archive/repair-segment.ts";
import type { StorageTask } from "../storage/tasks/task.ts";
import { type Adoption, adopt, planAdoption } from "./adopt-segments.ts";
import { readBackup } from "./backup-file.ts";
import { findErasedValues, restoreErased } from "./erase/restore-erased.ts";
import { findSegments, type Ignore } from "./find-segments.ts";
import { forgetProcesses } from "./forget-processes.ts";
import type { RestoreReport } from "./reports.ts";

/** Fills an empty catalog from a backup, if there is one, and from the store. It is one commit: all or nothing. */
export async function restore(
  context: Pick<RepairContext, "catalog" | "files" | "store">,
  task: StorageTask,
  streams: readonly StreamSpec[],
  path: string | undefined,
  onProgress: ((progress: Progress) => void) | undefined,
): Promise<RestoreReport> {
  const { catalog, store } = context;
  checkEmpty(await task.snapshot(), catalog.database.label);
  const backup = path === undefined ? new Snapshot() : withoutWorkInProgress(await readBackup(path));
  const objects: StoredObject[] = [];
  for (const prefix of ["streams/", "jobs/", "iceberg/"])
    for await (const object of store.list(prefix)) objects.push(object);
  const stored = new Set(objects.map(({ key }) => key));
  const known = new Set([...listedFiles(backup).map(({ key }) => key), ...backup.ids("garbage")]);
  const unknown = objects.filter(({ key }) => key.startsWith("streams/") && !known.has(key) && !isPageKey(key));

  const ignored: RestoreReport["ignored"][number][] = [];
  const ignore: Ignore = (key, reason) => ignored.push({ path: store.locate(key), reason });
  const streamOf = (key: string): StreamSpec | undefined => streams.find(({ name }) => name === key.split("/")[1]);
  for (const { key } of unknown) if (!streamOf(key)) ignore(key, "The config doesn't have its stream.");
  let done = ignored.length;
  const onRead = (): void => onProgress?.({ task: "Reading footers", done: ++done, total: unknown.length });
  const adoptions: Adoption[] = [];
  for (const stream of streams) {
    const own = unknown.filter(({ key }) => streamOf(key) === stream);
    const found = await findSegments(context, task, stream, own, ignore, onRead);
    adoptions.push(await planAdoption(task, backup, stream, found, stored, ignore));
  }

  const erased = await findErasedValues(task, store, backup);
  for (const key of erased.flatMap(({ keys }) => keys)) stored.add(key);
  const hasAdopted = (name: string): boolean =>
    adoptions.some(({ stream, added }) => stream.name === name && added.length > 0);

  const entries = [...backup.entries()];
  // A slice finds the records that it lacks by their stamps, so no later commit may get a stamp below the backup's.
  const { snapshot } = await catalog.commit((draft) => {
    checkEmpty(draft, catalog.database.label);
    for (const entry of entries) draft.load(entry);
    for (const adoption of adoptions) adopt(draft, adoption);
    for (const found of erased) restoreErased(draft, backup, found, hasAdopted(found.stream));
    // The next run writes the indexes and the Iceberg tables anew.
    forgetIcebergTables(draft);
    for (const { key } of objects) if (isPageKey(key) || isInIcebergFolder(key)) retireUnlisted(draft, key);
  }, backup.stamp);
  return {
    takenAt: path === undefined ? null : formatInstant(timeOf(backup.stamp)),
    entries: entries.length,
    streams: adoptions.map(({ stream, added }) => ({
      name: stream.name,
      segments: added.length,
      records: added.reduce((sum, { segment }) => sum + segment.accepted, 0),
    })),
    missing: listedFiles(snapshot).flatMap(({ key }) =>
      known.has(key) && !stored.has(key) ? [store.locate(key)] : [],
    ),
    ignored,
  };
}

/** Refuses a catalog that is in use, so that neither a restore nor a move overwrites one. */
export function checkEmpty(snapshot: Snapshot, label: string): void {
  if (snapshot.ids("stream").length + snapshot.ids("job").length + snapshot.ids("lease").length === 0) return;
  throw invalid(
    `There are already streams or jobs in ${label}.`,
    "Use a new one: stop every run, and point the config at another file or database. Nothing was changed.",
  );
}

/**
 * Drops a backup's leases, running re-runs and sinks. Their processes are gone, and the sinks' cursors are out of
 * date. Effects stay, since all that is known of their calls is in the backup.
 */
function withoutWorkInProgress(backup: Snapshot): Snapshot {
  const draft = backup.draft(backup.stamp);
  forgetProcesses(draft);
  for (const job of draft.ids("job")) {
    liftFence(draft, job);
    endSeries(draft, job);
    for (const rerun of draft.all("rerun", job))
      if (rerun.state === "running") endRerun(draft, job, rerun, { state: "cancelled" });
    for (const { name, memory } of draft.all("sink", job)) if (!memory) removeSink(draft, job, name);
    trimOutbox(draft, job);
  }
  return draft.done();
}
