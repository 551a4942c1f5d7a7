import { assert, conflict } from "../base/errors.ts";
import { fingerprint } from "../base/fingerprint.ts";
import type { Schema } from "../base/schema/data-type.ts";
import type { InlineFile, StoredFile } from "./entries.ts";
import type { Draft, Snapshot } from "./snapshot.ts";

type AnyFile = StoredFile | InlineFile | undefined;

export function isStored(file: AnyFile): file is StoredFile {
  return file !== undefined && "key" in file;
}

/** Turns an upload into a listed object. A cancelled one can't be, since the sweeper may have deleted it. */
export function listFile(draft: Draft, file: AnyFile): void {
  if (!isStored(file)) return;
  if (!draft.get("upload", file.key)) throw conflict(`The upload of ${file.key} took too long and was cancelled.`);
  draft.delete("upload", file.key);
}

/** Leaves an object for the sweeper, which waits for readers of older snapshots. */
export function retireFile(draft: Draft, file: AnyFile): void {
  if (isStored(file)) draft.put("garbage", file.key, { key: file.key, from: file.stamp, to: draft.stamp });
}

/** Every object that a snapshot lists. */
export function listedFiles(snapshot: Snapshot): StoredFile[] {
  const segments = snapshot.ids("stream").flatMap((stream) => snapshot.all("segment", stream));
  const results = snapshot
    .ids("job")
    .flatMap((job) => [
      ...snapshot.all("layer", job),
      ...snapshot.all("outbox", job),
      ...snapshot.all("sinkRejects", job),
    ]);
  const saved = snapshot.all("view").flatMap((view) => view.saved);
  return [
    ...segments.flatMap(({ file, raw }) => [file, raw]),
    ...[...results, ...saved].map(({ file }) => file),
  ].filter(isStored);
}

export function schemaId(schema: Schema): string {
  return fingerprint(JSON.stringify(schema));
}

export function noteSchema(draft: Draft, schema: Schema): string {
  const id = schemaId(schema);
  draft.put("schema", id, schema);
  return id;
}

export function schemaIn(snapshot: Snapshot, id: string): Schema {
  const schema = snapshot.get("schema", id);
  assert(schema, "a file's columns are listed with it");
  return schema;
}
