import { rmSync } from "node:fs";
import { Semaphore } from "async-mutex";
import { settleAll } from "../base/concurrency.ts";
import { invalid } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Progress } from "../base/progress.ts";
import type { RetryContext } from "../base/supervise.ts";
import { withRetries } from "../base/supervise.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { StoredFile } from "../catalog/entries.ts";
import { forgetIcebergTables } from "../catalog/iceberg-tables.ts";
import { liveLease, unguarded } from "../catalog/leases.ts";
import { forgetGarbage, listedFiles } from "../catalog/objects.ts";
import { markMoved, unmarkMoved } from "../catalog/project.ts";
import { cacheLeasesIn } from "../catalog/scrubs.ts";
import { type Draft, type Snapshot, timeOf } from "../catalog/snapshot.ts";
import { streamIn } from "../catalog/stream/read.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { MaintenanceContext } from "../scheduler/maintain-stream.ts";
import { archive } from "../storage/archive/archive.ts";
import { wholeCatalog } from "../storage/index/whole-catalog.ts";
import type { BacklogContext } from "../storage/source/backlog.ts";
import { Backlog } from "../storage/source/backlog.ts";
import { checkpoint } from "../storage/source/checkpoint.ts";
import { forgetProcesses } from "./forget-processes.ts";
import type { MoveReport } from "./reports.ts";
import { checkEmpty } from "./restore.ts";

/** Each of the two projects in a move. */
export interface MoveContext extends RetryContext, MaintenanceContext {}

export interface MoveRequest {
  readonly signal: AbortSignal;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

/**
 * Copies a project's objects and catalog to another store and catalog. The old catalog is frozen first, so that the
 * copy misses nothing. It stays frozen, since two catalogs must never feed the same sinks. A move that is cut short
 * can be repeated.
 */
export async function move(
  from: MoveContext,
  to: Pick<MoveContext, "catalog" | "files" | "store">,
  streams: readonly StreamSpec[],
  { signal, onProgress }: MoveRequest,
): Promise<MoveReport> {
  const source = from.catalog.database.label;
  const target = to.catalog.database.label;
  if (source === target) throw invalid(`Both configs name ${source}.`, "Give the new one another catalog.");
  const retrying = <T>(work: () => Promise<T>): Promise<T> => withRetries(from, "moving", signal, work);
  const seen = await from.catalog.snapshot();
  const there = await to.catalog.snapshot();
  const project = seen.get("project", "project");
  if (!project)
    throw invalid(`There is nothing in ${source}.`, "Give --config the project as it is now, and --to the new config.");
  if (project.movedTo !== undefined && project.movedTo !== target)
    throw invalid(
      `This project has been moved to ${project.movedTo}.`,
      'Use that catalog, or run "continuum move --undo" first.',
    );
  const isAlreadyCopied = project.movedTo === target && there.get("project", "project")?.id === project.id;
  if (!isAlreadyCopied) checkEmpty(there, target);
  // Try the new store now. A wrong bucket would otherwise show only after the old catalog was frozen.
  for await (const _ of to.store.list("streams/")) break;
  if (project.movedTo === undefined) {
    checkStopped(from, seen);
    for (const stream of streams) await retrying(() => archiveEmbeddedLog(from, stream, signal));
  }
  const { snapshot } = await retrying(() => from.catalog.commit((draft) => freeze(from, draft, target)));

  const whole = await retrying(() => wholeCatalog(from.files.pages, snapshot));
  const files = [...listedFiles(whole.snapshot), ...whole.pages.map(({ file }) => file)];
  const copies = isAlreadyCopied || from.store.locate("streams") === to.store.locate("streams") ? [] : files;
  const transfers = new Semaphore(limits.transfersAtOnceMax);
  let done = 0;
  const copy = async (file: StoredFile): Promise<void> => {
    signal.throwIfAborted();
    await copyObject(from, to, file);
    onProgress?.({ task: "Copying objects", done: ++done, total: copies.length });
  };
  await settleAll(copies.map((file) => transfers.runExclusive(() => retrying(() => copy(file)))));

  const entries = [...forNewCatalog(snapshot).entries()];
  const load = (draft: Draft): void => {
    if (draft.get("project", "project")?.id === project.id) return;
    checkEmpty(draft, target);
    for (const entry of entries) draft.load(entry);
  };
  await retrying(() => to.catalog.commit(load, snapshot.stamp));
  return {
    catalog: target,
    store: to.store.label,
    entries: entries.length,
    objects: files.length,
    bytes: files.reduce((sum, { bytes }) => sum + bytes, 0),
  };
}

/** Lets the old catalog be written again. */
export async function undoMove(catalog: Catalog): Promise<void> {
  await catalog.commit((draft) => {
    const project = draft.get("project", "project");
    if (project?.movedTo === undefined) throw invalid("This project has not been moved.", "There is nothing to undo.");
    unmarkMoved(draft);
  });
}

/** Each download checks the file's hash, so fetching the copy back proves that it arrived whole. */
async function copyObject(
  from: Pick<MoveContext, "files">,
  to: Pick<MoveContext, "files" | "store">,
  file: StoredFile,
): Promise<void> {
  const original = from.files.newPath();
  const copy = to.files.newPath();
  try {
    await from.files.download(file, original);
    await to.store.put(file.key, original);
    await to.files.download(file, copy);
  } finally {
    for (const path of [original, copy]) rmSync(path, { force: true });
  }
}

/** An embedded log stays behind, so all that it has goes to the archive first. */
async function archiveEmbeddedLog(context: BacklogContext, stream: StreamSpec, signal: AbortSignal): Promise<void> {
  if (!(await context.logOf(stream)).trim) return;
  const { holes } = streamIn(await checkpoint(context, stream, unguarded), stream.name);
  if (holes.length > 0) await new Backlog(context, stream, unguarded).drain((all) => all, signal);
  await archive(context, stream, unguarded, signal);
}

function checkStopped({ host, clock }: Pick<MoveContext, "clock" | "host">, snapshot: Snapshot): void {
  const now = Math.max(clock.now(), timeOf(snapshot.stamp));
  const ofCaches = new Set(cacheLeasesIn(snapshot).map(({ name }) => name));
  const ofWork = snapshot.ids("lease").filter((name) => !ofCaches.has(name));
  const [lease] = ofWork.flatMap((name) => liveLease(snapshot, name, host, now) ?? []);
  if (lease)
    throw invalid(
      `Process ${lease.pid} on ${lease.machine} is running this project.`,
      "Stop it first. Nothing was changed.",
    );
}

function freeze(context: Pick<MoveContext, "clock" | "host">, draft: Draft, target: string): void {
  checkStopped(context, draft);
  markMoved(draft, target);
}

/**
 * Drops the entries about old processes, garbage and Iceberg tables. Sinks keep their cursors, and so go on exactly where they
 * were.
 */
function forNewCatalog(snapshot: Snapshot): Snapshot {
  const draft = snapshot.draft(snapshot.stamp);
  forgetProcesses(draft);
  forgetGarbage(draft, draft.ids("garbage"));
  forgetIcebergTables(draft);
  unmarkMoved(draft);
  return draft.done();
}
