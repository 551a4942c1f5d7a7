import type { CatalogChanges, CatalogEntry } from "../ports/catalog-database.ts";
import type { Entries } from "./entries.ts";

export type Kind = keyof Entries;
type Collection = ReadonlyMap<string, unknown>;

const none: Collection = new Map();
/** Each collection's values as an array, so that `all` gives the same array until the collection changes. */
const lists = new WeakMap<Collection, readonly unknown[]>();

function collectionOf(kind: Kind, owner: string | undefined): string {
  return owner === undefined ? kind : `${kind}/${owner}`;
}

/** The whole catalog at one stamp. It never changes, and shares what it can with its neighbours. */
export class Snapshot {
  readonly stamp: number;
  protected readonly collections: Map<string, Collection>;

  constructor(stamp: number, collections: Map<string, Collection>) {
    this.stamp = stamp;
    this.collections = collections;
  }

  get<K extends Kind>(kind: K, id: string, owner?: string): Entries[K] | undefined {
    return this.collections.get(collectionOf(kind, owner))?.get(id) as Entries[K] | undefined;
  }

  all<K extends Kind>(kind: K, owner?: string): readonly Entries[K][] {
    const collection = this.collections.get(collectionOf(kind, owner)) ?? none;
    const list = lists.get(collection) ?? [...collection.values()];
    lists.set(collection, list);
    return list as readonly Entries[K][];
  }

  ids(kind: Kind, owner?: string): string[] {
    return [...(this.collections.get(collectionOf(kind, owner)) ?? none).keys()];
  }

  /** Every entry, as the database holds it. */
  *entries(): Iterable<CatalogEntry> {
    for (const [collection, entries] of this.collections) {
      for (const [id, value] of entries) yield { collection, id, body: JSON.stringify(value) };
    }
  }

  /** The snapshot that follows from applying what the database says has changed. */
  after(changes: CatalogChanges): Snapshot {
    if (!changes.whole && changes.stamp <= this.stamp) return this;
    const draft = new Draft(changes.stamp, changes.whole ? new Map() : new Map(this.collections));
    for (const entry of changes.entries) draft.load(entry);
    return draft.done();
  }

  draft(stamp: number): Draft {
    return new Draft(stamp, new Map(this.collections));
  }
}

/** A commit in the making. It reads its own writes. */
export class Draft extends Snapshot {
  /** The ids written in each collection that has been copied. */
  readonly #written = new Map<string, Set<string>>();

  /** Writing what is already there is no change. */
  put<K extends Kind>(kind: K, id: string, value: Entries[K], owner?: string): void {
    if (JSON.stringify(this.get(kind, id, owner)) !== JSON.stringify(value))
      this.#set(collectionOf(kind, owner), id, value);
  }

  delete(kind: Kind, id: string, owner?: string): void {
    if (this.get(kind, id, owner) !== undefined) this.#set(collectionOf(kind, owner), id, undefined);
  }

  /** Applies an entry as the database holds it. A null body is a deletion. */
  load({ collection, id, body }: CatalogEntry): void {
    this.#set(collection, id, body === null ? undefined : JSON.parse(body));
  }

  #set(name: string, id: string, value: unknown): void {
    const ids = this.#written.get(name);
    // Older snapshots share the collection, so the first write to it makes a copy.
    const collection = (ids ? this.collections.get(name) : new Map(this.collections.get(name))) as Map<string, unknown>;
    this.collections.set(name, collection);
    this.#written.set(name, (ids ?? new Set<string>()).add(id));
    lists.delete(collection);
    if (value === undefined) collection.delete(id);
    else collection.set(id, value);
  }

  writes(): CatalogEntry[] {
    return [...this.#written].flatMap(([collection, ids]) =>
      [...ids].map((id) => ({
        collection,
        id,
        body: JSON.stringify(this.collections.get(collection)?.get(id)) ?? null,
      })),
    );
  }

  done(): Snapshot {
    return new Snapshot(this.stamp, this.collections);
  }
}

/** The catalog's clock at a stamp, in milliseconds. */
export function timeOf(stamp: number): number {
  return Math.floor(stamp / 1000);
}
