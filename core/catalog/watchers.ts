import type { CatalogEntry } from "../ports/catalog-database.ts";
import { collectionOf, type Kind, type Snapshot } from "./snapshot.ts";

/** Names one entry, as `Snapshot.get` takes it. */
export type EntryKey = readonly [kind: Kind, id: string, owner?: string];

export type Watcher = (snapshot: Snapshot) => void;

/** Who is to be told when an entry changes. A commit costs the watchers of what it wrote, and no others. */
export class Watchers {
  readonly #byEntry = new Map<string, Set<Watcher>>();

  /** Gives the function that ends the watch. */
  add(keys: readonly EntryKey[], watcher: Watcher): () => void {
    const names = keys.map(([kind, id, owner]) => nameOf(collectionOf(kind, owner), id));
    for (const name of names) this.#byEntry.set(name, (this.#byEntry.get(name) ?? new Set()).add(watcher));
    return () => {
      for (const name of names) {
        const watchers = this.#byEntry.get(name);
        watchers?.delete(watcher);
        if (watchers?.size === 0) this.#byEntry.delete(name);
      }
    };
  }

  /** Tells each watcher of these entries once. With no entries given, any of them may have changed. */
  tell(snapshot: Snapshot, changed: readonly CatalogEntry[] | undefined): void {
    const names = changed?.map(({ collection, id }) => nameOf(collection, id)) ?? this.#byEntry.keys();
    const told = new Set<Watcher>();
    for (const name of names) for (const watcher of this.#byEntry.get(name) ?? []) told.add(watcher);
    for (const watcher of told) watcher(snapshot);
  }
}

function nameOf(collection: string, id: string): string {
  return `${collection}\0${id}`;
}
