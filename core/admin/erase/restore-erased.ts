import { ContinuumError } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { coarsenRanges } from "../../base/time/buckets.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import { retireUnlisted } from "../../catalog/objects.ts";
import { checkFormat } from "../../catalog/project.ts";
import type { Draft, Snapshot } from "../../catalog/snapshot.ts";
import {
  erasedValuesOf,
  recordCountLost,
  rememberValues,
  type WrittenValues,
} from "../../catalog/stream/erased-values.ts";
import { beginErasure, unfinishedErasures } from "../../catalog/stream/erasures.ts";
import { recordRewrite } from "../../catalog/stream/transitions.ts";
import type { Store } from "../../ports/store.ts";
import { parquet } from "../../sql/text.ts";
import { type HashFooter, hashFolder, hashFormat, writeHashes } from "../../storage/erased/hash-file.ts";
import type { StorageTask } from "../../storage/tasks/task.ts";
import { footerOf } from "../find-segments.ts";
import { mergeRules, unarchivedIn } from "./remember.ts";

/** What the store says has been erased from a stream. A backup from before an erasure knows nothing of it. */
export interface FoundErased {
  readonly stream: string;
  readonly id: string;
  /** The files that were found, and one with all of their hashes. That is undefined if the backup lists the only one. */
  readonly keys: readonly string[];
  readonly merged: WrittenValues | undefined;
  readonly times: Ranges;
}

export async function findErasedValues(task: StorageTask, store: Store, backup: Snapshot): Promise<FoundErased[]> {
  const keysByStream = new Map<string, string[]>(backup.ids("erasedValues").map((stream) => [stream, []]));
  for await (const { key } of store.list(hashFolder)) {
    const [, stream = ""] = key.split("/");
    keysByStream.set(stream, [...(keysByStream.get(stream) ?? []), key]);
  }
  const found: FoundErased[] = [];
  for (const [stream, keys] of keysByStream) {
    const listed = erasedValuesOf(backup, stream)?.file.key;
    if (keys.length === 0) throw unreadable(store, listed ?? hashFolder);
    const isKnown = keys.length === 1 && keys[0] === listed;
    const contents = isKnown ? { merged: undefined, times: [] } : await merge(task, store, stream, keys);
    found.push({ stream, id: task.newId(), keys, ...contents });
  }
  return found;
}

async function merge(
  task: StorageTask,
  store: Store,
  stream: string,
  keys: readonly string[],
): Promise<Pick<FoundErased, "merged" | "times">> {
  const paths: string[] = [];
  const footers: HashFooter[] = [];
  for (const key of keys) {
    const path = task.newPath();
    const footer = (await store.get(key, path)) ? await footerOf<HashFooter>(task, path) : undefined;
    if (!footer?.rules) throw unreadable(store, key);
    checkFormat(footer.format, `The file ${store.locate(key)}`, hashFormat);
    paths.push(path);
    footers.push(footer);
  }
  const rules = mergeRules(footers.flatMap((footer) => footer.rules));
  const all = footers.flatMap((footer) => footer.times);
  const times = coarsenRanges(all, limits.timeBucketsMax);
  const [sealed] = footers.flatMap((footer) => footer.sealed ?? []).sort((a, b) => b.count - a.count);
  return { merged: await writeHashes(task, stream, parquet(paths), { rules, sealed, times }), times };
}

/** To go on without the file would bring the erased records back. */
function unreadable(store: Store, key: string): ContinuumError {
  return new ContinuumError("damaged", {
    problem: `${store.locate(key)} says which values have been erased, and it is missing or can't be read.`,
    remedy: "Put it back. Or delete it, restore with no backup, and erase those values again. Nothing was changed.",
  });
}

/**
 * Remembers what was found, and begins an erasure of it from all that the restore has listed. Call it last in the restore's
 * commit. `hasAdopted` says whether it lists segments that the backup lacks, which may be older than an erasure.
 */
export function restoreErased(draft: Draft, backup: Snapshot, found: FoundErased, hasAdopted: boolean): void {
  const { stream, id, keys, merged } = found;
  if (!merged && !hasAdopted) return;
  if (merged) {
    for (const key of keys) retireUnlisted(draft, key);
    rememberValues(draft, stream, merged);
  }
  if (merged || unfinishedErasures(backup, stream).some(({ stage }) => stage === "records"))
    recordCountLost(draft, stream);
  // The files' times lack those of any records that were read while an erasure was searching for them.
  const unarchived = merged ? backup.all("read", stream).flatMap((batch) => batch.times) : [];
  const times = [...found.times, ...unarchived];
  if (times.length > 0) recordRewrite(draft, stream, times);
  beginErasure(draft, { id, stream, sealed: false, times, unarchived: unarchivedIn(draft, stream) });
  if (merged?.sealed && merged.sealed.count > (erasedValuesOf(backup, stream)?.sealed?.count ?? 0))
    beginErasure(draft, { id: `${id}-sealed`, stream, sealed: true, times: merged.sealed.times });
}
