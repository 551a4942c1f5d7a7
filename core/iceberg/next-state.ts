import { createHash } from "node:crypto";
import { assert } from "../base/errors.ts";
import { allTime } from "../base/time/ranges.ts";
import type { StoredFile } from "../catalog/entries.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import type { Store } from "../ports/store.ts";
import type { StorageTask } from "../storage/tasks/task.ts";
import { TableFiles } from "./files/table-files.ts";
import { evolveFields, noFields, schemaFieldsOf } from "./format/fields.ts";
import { writeManifestList } from "./format/manifests.ts";
import { summaryOf } from "./format/metadata.ts";
import type { PublicationPlan } from "./plan-publication.ts";
import type { TableSnapshot, TableState } from "./state.ts";

/** A table's next state, and the objects that were stored and replaced on the way to it. */
export interface NextState {
  readonly state: TableState;
  readonly uploaded: readonly StoredFile[];
  readonly replaced: readonly StoredFile[];
}

/** Where a table is, and the state of the catalog that it is to show. */
export interface Publishing {
  readonly task: StorageTask;
  readonly store: Store;
  readonly snapshot: Snapshot;
  readonly folder: string;
}

/** Writes the files and manifests of a new snapshot. `old` is undefined for a table's first. */
export async function withNewSnapshot(
  { task, store, snapshot, folder }: Publishing,
  old: TableState | undefined,
  { source, completeness, purge }: PublicationPlan,
): Promise<NextState> {
  const parent = old?.snapshots.at(-1);
  const { hasRetyped, ...fields } = evolveFields(old?.fields ?? noFields, source.columns);
  const schemas = withSchema(old?.schemas ?? [], schemaFieldsOf(fields));
  const schemaId = schemas.at(-1)?.id ?? 0;
  const commit = { snapshotId: snapshotIdFrom(task.newId()), sequence: (parent?.sequence ?? 0) + 1 };
  const context = { commit, fields, schemaId, locate: (file: StoredFile) => task.locate(file) };

  const files = await TableFiles.open(task, folder, context, old?.groups ?? []);
  const reached = old?.progress.definition === source.progress.definition ? old.progress : undefined;
  if (!reached) for (const data of await files.during([allTime])) files.remove(data);
  await source.update({ task, store, snapshot, files, purge }, reached);
  const groups = await files.finish();

  const removals = await files.writeRemovals();
  const manifests = [...groups.flatMap((group) => group.manifests), ...removals];
  const path = task.newPath("avro");
  await writeManifestList(path, context, manifests);
  const [manifestList] = await files.upload([{ path, ending: ".snapshot.avro" }]);
  assert(manifestList, "an upload gives its file");
  const added: TableSnapshot = {
    ...commit,
    parentId: parent?.snapshotId,
    // Readers refuse a table whose snapshots go back in time, as they would after a clock was set back.
    timeMs: Math.max(task.clock.now(), (parent?.timeMs ?? 0) + 1),
    schemaId,
    manifestList,
    removals: removals.map(({ file }) => file),
    summary: { ...summaryOf(manifests, commit, files.hasRemoved), ...completeness.summary },
  };
  // All snapshots share one mapping of names, by which the older ones would now read the column as null.
  const earlier = hasRetyped ? [] : (old?.snapshots ?? []);
  const uuid = old?.uuid ?? uuidFrom(task.newId());
  return {
    state: { uuid, fields, schemas, snapshots: [...earlier, added], groups, progress: source.progress },
    uploaded: files.uploaded,
    replaced: [...files.replaced, ...(parent ? [parent.manifestList, ...parent.removals] : [])],
  };
}

/** A state with only its current snapshot and those that are to be kept, and only the schemas that they use. */
export function withSnapshotsExpired(state: TableState, keptIds: readonly number[]): TableState {
  const current = state.snapshots.at(-1);
  const snapshots = state.snapshots.filter((each) => each === current || keptIds.includes(each.snapshotId));
  const schemas = state.schemas.filter(({ id }) => snapshots.some(({ schemaId }) => schemaId === id));
  return { ...state, snapshots, schemas };
}

function withSchema(schemas: TableState["schemas"], fields: readonly object[]): TableState["schemas"] {
  const last = schemas.at(-1);
  if (JSON.stringify(last?.fields) === JSON.stringify(fields)) return schemas;
  return [...schemas, { id: (last?.id ?? -1) + 1, fields }];
}

function digestOf(id: string): string {
  return createHash("sha256").update(id).digest("hex");
}

/** It has 52 bits, so that it is exact in JSON for any reader. */
function snapshotIdFrom(id: string): number {
  return Number.parseInt(digestOf(id).slice(0, 13), 16);
}

function uuidFrom(id: string): string {
  return digestOf(id).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
}
