import { conflict } from "../base/errors.ts";
import type { Garbage, StoredFile } from "./entries.ts";
import { listFile, retireFile, retireUnlisted } from "./objects.ts";
import type { Draft, Snapshot } from "./snapshot.ts";

/** `streams` has the archives of streams and the current rows of tables, and `jobs` has results. */
export const icebergNamespaces = ["streams", "jobs"] as const;
export type IcebergNamespace = (typeof icebergNamespaces)[number];

/** A stream's or job's own folder in the store, such as `streams/orders`, which also names its Iceberg table. */
export type IcebergTableId = `${IcebergNamespace}/${string}`;

/** An Iceberg table as it was last published. All of it can be made again from the rest of the catalog. */
export interface IcebergTableEntry {
  readonly id: IcebergTableId;
  /** Where its folder was. Iceberg's files name each other by whole paths, so a table whose store has moved is void. */
  readonly location: string;
  readonly metadata: StoredFile;
  /** What the next publication starts from. */
  readonly state: StoredFile;
  /** Oldest first. The last is the current one. */
  readonly snapshots: readonly PublishedSnapshot[];
  /** A fingerprint of all that the current snapshot was made from, so that an idle table costs no reading. */
  readonly input: string;
  /** The streams from which its files may have values. A job may since have been changed to read others. */
  readonly streams: readonly string[];
  /** The event time before which the current snapshot is complete, if it is anywhere. */
  readonly completeTo?: number | undefined;
}

/** An Iceberg snapshot that has not expired. */
export interface PublishedSnapshot {
  readonly id: number;
  /** The stamp of the state of the catalog that it shows. */
  readonly shows: number;
  /** The stamp of the commit that published it. */
  readonly stamp: number;
}

/** All that one publication changes. */
export interface Publication extends Omit<IcebergTableEntry, "snapshots"> {
  readonly keptSnapshots: readonly PublishedSnapshot[];
  /** There is none if it only expires old ones. */
  readonly newSnapshot: Omit<PublishedSnapshot, "stamp"> | undefined;
  readonly uploaded: readonly StoredFile[];
  /** The table's own files that its current snapshot no longer needs. */
  readonly replaced: readonly StoredFile[];
  /** For a table that starts from nothing: the keys of whatever was in its folder. */
  readonly leftOver: readonly string[];
}

/** The folder of the files that are written for a table. A stream's segments stay where they are. */
export function icebergFolder(id: IcebergTableId): string {
  return `iceberg/${id}`;
}

export function isInIcebergFolder(key: string): boolean {
  return key.startsWith("iceberg/");
}

/** Makes a publication current. `seen` is the entry that it started from. */
export function commitPublication(draft: Draft, seen: IcebergTableEntry | undefined, publication: Publication): void {
  const { keptSnapshots, newSnapshot, uploaded, replaced, leftOver, ...entry } = publication;
  if (draft.get("icebergTable", entry.id)?.metadata.key !== seen?.metadata.key)
    throw conflict(`Another process has changed the Iceberg table of ${entry.id}.`);
  retireLeftOver(draft, leftOver);
  for (const file of uploaded) listFile(draft, file);
  for (const file of [...replaced, seen?.metadata, seen?.state]) retireFile(draft, file);
  const snapshots = newSnapshot ? [...keptSnapshots, { ...newSnapshot, stamp: draft.stamp }] : keptSnapshots;
  draft.put("icebergTable", entry.id, { ...entry, snapshots });
}

/** Ends a table. `keys` are the objects in its folder, which are left to the sweeper. */
export function dropIcebergTable(draft: Draft, id: IcebergTableId, keys: readonly string[]): void {
  draft.delete("icebergTable", id);
  retireLeftOver(draft, keys);
}

function retireLeftOver(draft: Draft, keys: readonly string[]): void {
  for (const key of keys) if (!draft.get("upload", key) && !draft.get("garbage", key)) retireUnlisted(draft, key);
}

/** For a copy of a catalog, whose tables may name files that are gone. The next run publishes them anew. */
export function forgetIcebergTables(draft: Draft): void {
  for (const id of draft.ids("icebergTable")) draft.delete("icebergTable", id);
}

/** Whether an object that the catalog no longer lists is still part of an Iceberg snapshot, and so must stay. */
export function isKeptForIceberg(snapshot: Snapshot, garbage: Garbage): boolean {
  const wasListedAt = (stamp: number): boolean => garbage.from <= stamp && stamp < garbage.to;
  // A snapshot has the table's own files as they were when it was committed, and the segments of the state that it shows.
  const owner = tableOwning(snapshot, garbage.key);
  if (owner) return owner.snapshots.some(({ stamp }) => wasListedAt(stamp));
  const [namespace, name, folder] = garbage.key.split("/");
  const published = snapshot.get("icebergTable", `${namespace}/${name}`)?.snapshots ?? [];
  if (folder === "segments") return published.some(({ shows }) => wasListedAt(shows));
  // The next publication finds what has changed by comparing the index with that of the current snapshot.
  return folder === "index" && published.slice(-1).some(({ shows }) => wasListedAt(shows));
}

/** The table in whose own folder an object is, if there is one. */
export function tableOwning(snapshot: Snapshot, key: string): IcebergTableEntry | undefined {
  const [, namespace, name] = key.split("/");
  return isInIcebergFolder(key) ? snapshot.get("icebergTable", `${namespace}/${name}`) : undefined;
}
