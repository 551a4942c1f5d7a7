import { ForkedMap } from "../base/forked-map.ts";
import type { CatalogChanges, CatalogEntry } from "../ports/catalog-database.ts";
import type { Entries } from "./entries.ts";

export type Kind = keyof Entries;
type Collection = ForkedMap<unknown>;

const none: Collection = new ForkedMap();
/** Each collection's values as an array, so that `all` gives the same array until the collection changes. */
const lists = new WeakMap<Collection, readonly unknown[]>();

export function collectionOf(kind: Kind, owner: string | undefined): string {
  return owner === undefined ? kind : `${kind}/${owner}`;
}

/** The whole catalog at one stamp. It never changes, and shares what it can with its neighbours. */
export class Snapshot {
  readonly stamp: number;
  protected readonly collections: ForkedMap<Collection>;

  /** By default it is an empty catalog. */
  constructor(stamp = 0, collections = new ForkedMap<Collection>()) {
    this.stamp = stamp;
    this.collections = collections;
  }

  get<K extends Kind>(kind: K, id: string, owner?: string): Entries[K] | undefined {
    return this.collections.get(collectionOf(kind, owner))?.get(id) as Entries[K] | undefined;
  }

  all<K extends Kind>(kind: K, owner?: string): readonly Entries[K][] {
    const collection = this.collections.get(collectionOf(kind, owner)) ?? none;
    const list = lists.get(collection) ?? [...collection.toMap().values()];
    lists.set(collection, list);
    return list as readonly Entries[K][];
  }

  ids(kind: Kind, owner?: string): string[] {
    return [...(this.collections.get(collectionOf(kind, owner)) ?? none).toMap().keys()];
  }

  /** Every entry, as the database holds it. */
  *entries(): Iterable<CatalogEntry> {
    for (const [collection, entries] of this.collections.toMap()) {
      for (const [id, value] of entries.toMap()) yield { collection, id, body: JSON.stringify(value) };
    }
  }

  /** The snapshot that follows from applying what the database says has changed. */
  after(changes: CatalogChanges): Snapshot {
    if (!changes.whole && changes.stamp <= this.stamp) return this;
    const draft = (changes.whole ? new Snapshot() : this).draft(changes.stamp);
    for (const entry of changes.entries) draft.load(entry);
    return draft.done();
  }

  draft(stamp: number): Draft {
    return new Draft(stamp, this.collections.fork());
  }
}

/** A commit in the making. It reads its own writes. */
export class Draft extends Snapshot {
  /** For each collection that has been forked: the ids written, and the entry that each had before this draft. */
  readonly #written = new Map<string, Map<string, unknown>>();
  /** While an `attempt` is under way: how to take back each of its writes. */
  #undo: (() => void)[] | undefined;

  /** Writing what is already there is no change. */
  put<K extends Kind>(kind: K, id: string, value: Entries[K], owner?: string): void {
    this.#set(collectionOf(kind, owner), id, value);
  }

  delete(kind: Kind, id: string, owner?: string): void {
    if (this.get(kind, id, owner) !== undefined) this.#set(collectionOf(kind, owner), id, undefined);
  }

  /** Applies an entry as the database holds it. A null body is a deletion. */
  load({ collection, id, body }: CatalogEntry): void {
    this.#set(collection, id, body === null ? undefined : JSON.parse(body));
  }

  /** Runs one part of a shared commit. If it throws, its own writes are taken back, and those of the others stay. */
  attempt(write: () => void): void {
    const undo: (() => void)[] = [];
    this.#undo = undo;
    try {
      write();
    } catch (error) {
      this.#undo = undefined;
      for (const takeBack of undo.reverse()) takeBack();
      throw error;
    } finally {
      this.#undo = undefined;
    }
  }

  #set(name: string, id: string, value: unknown): void {
    const written = this.#written.get(name) ?? this.#fork(name);
    const collection = this.collections.get(name) ?? none;
    const previous = collection.get(id);
    if (!written.has(id)) written.set(id, previous);
    this.#undo?.push(() => this.#set(name, id, previous));
    lists.delete(collection);
    collection.set(id, value);
  }

  /** Older snapshots share the collection, so the first write to it forks it. */
  #fork(name: string): Map<string, unknown> {
    const written = new Map<string, unknown>();
    this.collections.set(name, (this.collections.get(name) ?? none).fork());
    this.#written.set(name, written);
    return written;
  }

  /** The entries that have changed. One that was written with no change becomes the object that it was again. */
  writes(): CatalogEntry[] {
    const writes: CatalogEntry[] = [];
    for (const [collection, written] of this.#written) {
      for (const [id, before] of written) {
        const body: string | undefined = JSON.stringify(this.collections.get(collection)?.get(id));
        const isSame = body === undefined ? before === undefined : body === JSON.stringify(before);
        if (isSame) this.#set(collection, id, before);
        else writes.push({ collection, id, body: body ?? null });
      }
    }
    return writes;
  }

  done(): Snapshot {
    return new Snapshot(this.stamp, this.collections);
  }
}

/** The catalog's clock at a stamp, in milliseconds. */
export function timeOf(stamp: number): number {
  return Math.floor(stamp / 1000);
}
