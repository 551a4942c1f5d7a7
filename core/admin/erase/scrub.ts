import { isKind } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { withRetries } from "../../base/supervise.ts";
import { formatInstant } from "../../base/time/instant.ts";
import { overlaps } from "../../base/time/ranges.ts";
import { unlessAborted } from "../../base/unless-aborted.ts";
import { forgetRerunErrors } from "../../catalog/cluster/reruns.ts";
import { dropShardRequestBefore } from "../../catalog/cluster/shard-messages.ts";
import type { Garbage } from "../../catalog/entries.ts";
import { clearFailures } from "../../catalog/failures.ts";
import { isInIcebergFolder, isKeptForIceberg } from "../../catalog/iceberg-tables.ts";
import { noteSinkFailing } from "../../catalog/job/sinks.ts";
import { liveLease } from "../../catalog/leases.ts";
import { cancelUpload, forgetGarbage } from "../../catalog/objects.ts";
import { type CacheLease, cacheLeasesIn, lastScrub, noteEarlySweep, requestScrub } from "../../catalog/scrubs.ts";
import { type Draft, timeOf } from "../../catalog/snapshot.ts";
import type { Erasure } from "../../catalog/stream/erasures.ts";
import { saveView, viewJobName } from "../../catalog/views.ts";
import type { EraseContext } from "./context.ts";
import { eraseFromIceberg } from "./erase-from-iceberg.ts";
import { readersOfStream } from "./results/readers.ts";

/** A process of the project. */
export interface ErasedProcess {
  readonly machine: string;
  readonly pid: number;
}

/** What an erasure did to the bytes that nothing lists any more. It is part of the command's report. */
export interface Scrubbed {
  /** How many replaced objects and abandoned uploads it deleted from the store. */
  readonly objectsDeleted: number;
  /** When each backup was taken that lists some of those. */
  readonly backups: readonly string[];
  /** False if the catalog's connector has no way, or no right, to clear what its files keep of old entries. */
  readonly catalogScrubbed: boolean;
  /** Those on other machines that had died. Their caches are emptied when a process next uses their data folders. */
  readonly stoppedProcesses: readonly ErasedProcess[];
  /** Those that are running, and have not emptied their caches in time. The erasure is not finished until they do. */
  readonly pendingProcesses: readonly ErasedProcess[];
}

/**
 * Deletes every copy of what an erasure has replaced. After a kill it is called again. The processes come first, since
 * that ends all work which began on an older snapshot, and only such work can make another copy.
 */
export async function scrub(erasing: EraseContext, { stream }: Erasure): Promise<Scrubbed> {
  const { context, project, signal } = erasing;
  const { catalog, cleaner, store } = context;
  const retrying = <T>(work: () => Promise<T>): Promise<T> =>
    withRetries(context, `scrubbing "${stream}"`, signal, work);
  const jobs = readersOfStream(await retrying(() => catalog.snapshot()), stream, project.jobs).map(({ name }) => name);

  await eraseFromIceberg(erasing, stream, jobs);
  const { result: before, snapshot: asked } = await retrying(() => catalog.commit((draft) => askToScrub(draft, jobs)));
  const { stamp } = lastScrub(asked);
  const processes = await retrying(() => waitForProcesses(erasing, stamp, before));
  cleaner.check();

  const { result: swept } = await retrying(() =>
    catalog.commit((draft) => {
      forgetMessages(draft, stream, jobs, stamp);
      return planEarlySweep(draft, stream, jobs, stamp);
    }),
  );
  await retrying(() => store.delete(swept.keys));
  await retrying(() => catalog.commit((draft) => forgetGarbage(draft, swept.keys)));
  await retrying(async () => store.discardPartialUploads?.());
  // A query on an older snapshot could download a replaced object until now.
  await cleaner.removeCopies();

  const catalogScrubbed = await retrying(() => scrubCatalog(context));
  return { objectsDeleted: swept.keys.length, backups: swept.backups, catalogScrubbed, ...processes };
}

/** A user that may use the catalog and not alter it could otherwise never finish an erasure. */
async function scrubCatalog({ catalog: { database }, logger }: EraseContext["context"]): Promise<boolean> {
  try {
    await database.scrub?.();
    return database.scrub !== undefined;
  } catch (error) {
    if (!isKind(error, "invalid")) throw error;
    logger.warn({}, `The catalog could not be scrubbed. ${error.message}`);
    return false;
  }
}

/** It gives the processes that must answer. A view's saved state is a cache too, and none is saved again before that. */
function askToScrub(draft: Draft, jobs: readonly string[]): CacheLease[] {
  requestScrub(draft);
  for (const { id } of draft.all("view")) if (jobs.includes(viewJobName(id))) saveView(draft, id, []);
  return cacheLeasesIn(draft);
}

async function waitForProcesses(
  { context, signal, onProgress }: EraseContext,
  stamp: number,
  asked: readonly CacheLease[],
): Promise<Pick<Scrubbed, "stoppedProcesses" | "pendingProcesses">> {
  const { catalog, cleaner, clock, host } = context;
  const deadline = clock.now() + limits.erasureWaitMsMax;
  for (;;) {
    const snapshot = await catalog.snapshot();
    const behind = cacheLeasesIn(snapshot).filter(({ scrubbedAt }) => scrubbedAt < stamp);
    const running = behind.filter(({ name }) => liveLease(snapshot, name, host, clock.now()));
    const total = Math.max(asked.length, running.length);
    if (total > 0) onProgress?.({ task: "Emptying caches", done: total - running.length, total });
    if (running.length === 0 || clock.now() >= deadline) {
      const isStuckHere = running.some(({ folder }) => folder === cleaner.folder);
      if (!isStuckHere) await unlessAborted(cleaner.settled(), signal);
      const stopped = behind.filter((lease) => !running.includes(lease) && lease.machine !== host.machine);
      return { stoppedProcesses: processesOf(stopped), pendingProcesses: processesOf(running) };
    }
    await clock.sleep(limits.backoffMsMin, signal);
    signal.throwIfAborted();
  }
}

function processesOf(leases: readonly CacheLease[]): ErasedProcess[] {
  return [...new Map(leases.map(({ folder, machine, pid }) => [folder, { machine, pid }])).values()];
}

/** An error's message may quote a record, and a shard's answer may hold rows. Work that still fails is noted again. */
function forgetMessages(draft: Draft, stream: string, jobs: readonly string[], stamp: number): void {
  for (const name of [stream, ...jobs]) clearFailures(draft, name, () => true);
  for (const job of jobs) {
    forgetRerunErrors(draft, job);
    dropShardRequestBefore(draft, job, stamp);
    for (const { name, failure } of draft.all("sink", job))
      if (failure) noteSinkFailing(draft, job, name, "An erasure has removed the error's message.");
  }
}

/**
 * Gives the objects from before the scrub that nothing lists, whatever holds them. A view that has been deleted no longer
 * says what it read, so all views' count.
 */
function planEarlySweep(
  draft: Draft,
  stream: string,
  jobs: readonly string[],
  stamp: number,
): { keys: string[]; backups: string[] } {
  const folders = [`streams/${stream}/`, `jobs/${viewJobName("")}`, ...jobs.map((job) => `jobs/${job}/`)];
  const isOurs = ({ key }: { readonly key: string }): boolean =>
    folders.some((folder) => key.startsWith(folder) || key.startsWith(`iceberg/${folder}`));
  for (const upload of draft.all("upload")) if (isOurs(upload) && upload.stamp < stamp) cancelUpload(draft, upload.key);
  // An Iceberg table that has been dropped no longer says what it read. The snapshots that are left have none of the values.
  const mayHaveValues = (each: Garbage): boolean =>
    (isOurs(each) || isInIcebergFolder(each.key)) && !isKeptForIceberg(draft, each);
  const garbage = draft.all("garbage").filter((each) => each.from < stamp && mayHaveValues(each));
  if (garbage.length > 0) noteEarlySweep(draft);
  const backups = draft
    .all("hold")
    .filter((hold) => hold.id.startsWith("backup-") && garbage.some((each) => overlaps([hold], [each])));
  return { keys: garbage.map(({ key }) => key), backups: backups.map(({ from }) => formatInstant(timeOf(from))) };
}
