import { readFile, writeFile } from "node:fs/promises";
import type { Clock } from "../base/clock.ts";
import { assert, isKind } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import type { StoredFile } from "../catalog/entries.ts";
import {
  commitPublication,
  dropIcebergTable,
  type IcebergTableEntry,
  type IcebergTableId,
  icebergFolder,
  isInIcebergFolder,
} from "../catalog/iceberg-tables.ts";
import type { Guard } from "../catalog/leases.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import type { Store } from "../ports/store.ts";
import type { FileCache } from "../storage/cache/file-cache.ts";
import type { ReadTask, StorageTask } from "../storage/tasks/task.ts";
import type { TaskContext } from "../storage/tasks/task-runner.ts";
import { metadataOf } from "./format/metadata.ts";
import { type NextState, withNewSnapshot, withSnapshotsExpired } from "./next-state.ts";
import { type PublicationPlan, type PublicationRequest, planPublication } from "./plan-publication.ts";
import type { TableState } from "./state.ts";
import { type Published, publishedTable, sourceOf, tableIdOf } from "./tables.ts";

/** What publishing an Iceberg table uses. */
export interface PublishContext extends TaskContext {
  readonly store: Store;
  readonly files: Pick<FileCache, "damaged">;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** Whether a table lacks something that a snapshot of the catalog has, or has snapshots that have expired. */
export function isPublicationDue(
  { store, clock }: Pick<PublishContext, "store" | "clock">,
  snapshot: Snapshot,
  published: Published,
  request: PublicationRequest,
): boolean {
  const source = sourceOf(snapshot, published);
  const entry = publishedTable(snapshot, store, tableIdOf(published));
  return source !== undefined && planPublication(entry, source, request, clock.now()) !== undefined;
}

/**
 * Brings an Iceberg table up to one snapshot of the catalog, in one commit. It gives false if this code can't publish the
 * table now. A table whose own files are damaged is made anew.
 */
export async function publishTable(
  context: PublishContext,
  published: Published,
  request: PublicationRequest,
  guard: Guard,
  signal: AbortSignal,
): Promise<boolean> {
  const id = tableIdOf(published);
  const attempt = (isAnew: boolean): Promise<boolean> =>
    context.tasks.run(signal, async (task) => {
      const snapshot = await task.snapshot();
      const source = sourceOf(snapshot, published);
      const entry = isAnew ? undefined : publishedTable(snapshot, context.store, id);
      const plan = source && planPublication(entry, source, request, context.clock.now());
      if (plan) await carryOut({ task, store: context.store, snapshot, id, entry }, plan, guard);
      return source !== undefined;
    });
  try {
    return await attempt(false);
  } catch (error) {
    const { damaged } = context.files;
    // The last snapshot's pages of the index are part of what a publication starts from.
    const keys = [...damaged].filter(
      (key) => key.startsWith(`${icebergFolder(id)}/`) || key.startsWith(`${id}/index/`),
    );
    if (!isKind(error, "damaged") || keys.length === 0) throw error;
    for (const key of keys.filter(isInIcebergFolder)) damaged.delete(key);
    context.logger.warn({ table: id }, `Publishing the Iceberg table of "${published.name}" anew. ${error.problem}`);
    return attempt(true);
  }
}

/** Removes a table from the catalog, and leaves its own files to the sweeper. */
export async function dropTable(
  { catalog, store }: Pick<PublishContext, "catalog" | "store">,
  id: IcebergTableId,
  guard: Guard,
): Promise<void> {
  const keys = await keysOfTable(store, id);
  await catalog.commit((draft) => {
    guard(draft);
    dropIcebergTable(draft, id, keys);
  });
}

interface Target {
  readonly task: StorageTask;
  readonly store: Store;
  readonly snapshot: Snapshot;
  readonly id: IcebergTableId;
  /** Undefined if the table is to start from nothing. */
  readonly entry: IcebergTableEntry | undefined;
}

async function carryOut(
  { task, store, snapshot, id, entry }: Target,
  plan: PublicationPlan,
  guard: Guard,
): Promise<void> {
  const folder = icebergFolder(id);
  const location = store.locate(folder);
  const leftOver = entry ? [] : await keysOfTable(store, id);
  const old = entry && (await readJson<TableState>(task, entry.state));
  const next: NextState =
    old && !plan.addsSnapshot
      ? { state: old, uploaded: [], replaced: [] }
      : await withNewSnapshot({ task, store, snapshot, folder }, old, plan);
  const keptIds = plan.keptSnapshots.map((each) => each.id);
  const state = withSnapshotsExpired(next.state, keptIds);

  const contents = metadataOf(state, location, task.clock.now(), (file) => task.locate(file));
  const [metadata, stateFile] = await task.upload([
    { path: await writeJson(task, contents), folder: `${folder}/metadata`, ending: ".metadata.json", cached: true },
    { path: await writeJson(task, state), folder: `${folder}/metadata`, ending: ".state.json", cached: true },
  ]);
  const current = state.snapshots.at(-1);
  assert(metadata && stateFile && current, "a published table has its two files, and a snapshot");

  const before = snapshot.get("icebergTable", id);
  await task.catalog.commit((draft) => {
    guard(draft);
    commitPublication(draft, before, {
      id,
      location,
      metadata,
      state: stateFile,
      input: plan.input,
      streams: [...new Set([...(before?.streams ?? []), ...plan.source.streams])],
      completeTo: plan.completeness.completeTo,
      keptSnapshots: plan.keptSnapshots.filter((kept) => state.snapshots.some((each) => each.snapshotId === kept.id)),
      newSnapshot: plan.addsSnapshot ? { id: current.snapshotId, shows: snapshot.stamp } : undefined,
      uploaded: [...next.uploaded, metadata, stateFile],
      replaced: next.replaced,
      leftOver,
    });
  });
}

async function keysOfTable(store: Store, id: IcebergTableId): Promise<string[]> {
  const keys: string[] = [];
  for await (const { key } of store.list(`${icebergFolder(id)}/`)) keys.push(key);
  return keys;
}

export async function readJson<T>(task: ReadTask, file: StoredFile): Promise<T> {
  const [path = ""] = await task.localPaths([file]);
  return JSON.parse(await readFile(path, "utf8")) as T;
}

async function writeJson(task: ReadTask, value: object): Promise<string> {
  const path = task.newPath("json");
  await writeFile(path, JSON.stringify(value));
  return path;
}
