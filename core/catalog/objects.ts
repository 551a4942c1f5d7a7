import { conflict } from "../base/errors.ts";
import type { InlineFile, StoredFile } from "./entries.ts";
import type { Draft, Snapshot } from "./snapshot.ts";

// An object in the store is first an upload, then listed by some entry, then garbage, and then deleted.

type AnyFile = StoredFile | InlineFile | undefined;

export function isStored(file: AnyFile): file is StoredFile {
  return file !== undefined && "key" in file;
}

/** Notes a key before anything is uploaded under it, so that the sweeper can find the object after a crash. */
export function registerUpload(draft: Draft, key: string, task: string): void {
  draft.put("upload", key, { key, stamp: draft.stamp, task });
}

/** Leaves an upload unlisted for now, as that of another task, whose hold then keeps it. */
export function handOverUpload(draft: Draft, key: string, task: string): void {
  checkNotCancelled(draft, key);
  registerUpload(draft, key, task);
}

/** Turns an upload into a listed object, in the commit that adds the entry which names it. */
export function listFile(draft: Draft, file: AnyFile): void {
  if (!isStored(file)) return;
  checkNotCancelled(draft, file.key);
  forgetUpload(draft, file.key);
}

/** The sweeper may have deleted the object of a cancelled upload. */
function checkNotCancelled(draft: Draft, key: string): void {
  if (!draft.get("upload", key)) throw conflict(`The upload of ${key} took too long and was cancelled.`);
}

/** Makes garbage of an upload that no snapshot has listed, so that it can be deleted at once. */
export function cancelUpload(draft: Draft, key: string): void {
  forgetUpload(draft, key);
  draft.put("garbage", key, { key, from: 0, to: 0 });
}

export function forgetUpload(draft: Draft, key: string): void {
  draft.delete("upload", key);
}

/** Leaves an object for the sweeper, which waits for readers of older snapshots. */
export function retireFile(draft: Draft, file: AnyFile): void {
  if (isStored(file)) draft.put("garbage", file.key, { key: file.key, from: file.stamp, to: draft.stamp });
}

/** Leaves the sweeper an object that is in the store, and that this catalog has no entry for. */
export function retireUnlisted(draft: Draft, key: string): void {
  draft.put("garbage", key, { key, from: 0, to: draft.stamp });
}

/** For objects that have been deleted from the store. */
export function forgetGarbage(draft: Draft, keys: readonly string[]): void {
  for (const key of keys) draft.delete("garbage", key);
}

/** Every object that a snapshot itself lists. For those that its pages list, give it what `wholeCatalog` returns. */
export function listedFiles(snapshot: Snapshot): StoredFile[] {
  const segments = snapshot.ids("stream").flatMap((stream) => snapshot.all("segment", stream));
  const pages = snapshot.ids("stream").flatMap((stream) => snapshot.all("segmentPage", stream));
  const results = snapshot
    .ids("job")
    .flatMap((job) => [
      ...snapshot.all("layer", job),
      ...snapshot.all("layerPage", job),
      ...snapshot.all("outbox", job),
      ...snapshot.all("sinkRejects", job),
    ]);
  const saved = snapshot.all("view").flatMap((view) => view.saved);
  return [
    ...segments.flatMap(({ file, raw }) => [file, raw]),
    ...[...pages, ...snapshot.all("erasedValues"), ...results, ...saved].map(({ file }) => file),
  ].filter(isStored);
}
