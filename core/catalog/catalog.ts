import { Mutex } from "async-mutex";
import type { CatalogChanges, CatalogDatabase, CatalogEntry } from "../ports/catalog-database.ts";
import { checkFormat, checkNotMoved, formatVersion, noteProject } from "./project.ts";
import { type Draft, Snapshot } from "./snapshot.ts";
import { type EntryKey, type Watcher, Watchers } from "./watchers.ts";

/**
 * The one source of truth. It keeps the latest snapshot in memory and fetches only what has changed. History is in the
 * pages of indexes, so neither a snapshot nor a commit costs more as that grows.
 */
export class Catalog {
  readonly database: CatalogDatabase;
  readonly #newId: () => string;
  readonly #mutex = new Mutex();
  readonly #watchers = new Watchers();
  #latest = new Snapshot();
  #listening: AbortController | undefined;
  #isNotified = false;
  #isFetchQueued = false;

  constructor(database: CatalogDatabase, newId: () => string) {
    this.database = database;
    this.#newId = newId;
  }

  /** The newest snapshot that this process has seen. It has all of its own commits, and may lack another's. */
  get latest(): Snapshot {
    return this.#latest;
  }

  /** Includes every commit that ended before the call. */
  snapshot(): Promise<Snapshot> {
    return this.#mutex.runExclusive(() => this.#fetch());
  }

  /** Runs `change` on the newest state, with other writers held back, and commits its writes at a stamp past `above`. */
  commit<T>(change: (draft: Draft) => T, above = 0): Promise<{ readonly result: T; readonly snapshot: Snapshot }> {
    return this.#mutex.runExclusive(async () => {
      let result: T | undefined;
      let next = this.#latest;
      let writes: CatalogEntry[] = [];
      await this.database.commit(
        this.#latest.stamp,
        (changes, stamp) => {
          const base = this.#catchUp(changes);
          const draft = base.draft(stamp);
          result = change(draft);
          writes = writesOf(draft, this.#newId);
          if (writes.length > 0) checkNotMoved(base, draft);
          next = writes.length > 0 ? draft.done() : base;
          return writes;
        },
        above,
      );
      return { result: result as T, snapshot: this.#adopt(next, writes) };
    });
  }

  /** Calls `watcher`, which must not throw, whenever this process sees one of some entries change. Gives the way to stop. */
  watch(keys: readonly EntryKey[], watcher: Watcher): () => void {
    return this.#watchers.add(keys, watcher);
  }

  /**
   * Has the database announce other processes' commits from now on, if it can. Says whether it is doing so, in which case
   * watchers hear of those commits with no polling.
   */
  listen(): boolean {
    if (!this.#listening) {
      this.#listening = new AbortController();
      const onListening = (isListening: boolean): void => {
        this.#isNotified = isListening;
        this.#fetchSoon();
      };
      this.database.listen?.({ onCommit: () => this.#fetchSoon(), onListening }, this.#listening.signal);
    }
    return this.#isNotified;
  }

  /** Stops listening. The database stays open. */
  close(): void {
    this.#listening ??= new AbortController();
    this.#listening.abort();
  }

  /** Announcements that come while a fetch waits for its turn share it. Whoever next needs a snapshot reports a failure. */
  #fetchSoon(): void {
    if (this.#isFetchQueued || this.#listening?.signal.aborted) return;
    this.#isFetchQueued = true;
    const fetch = this.#mutex.runExclusive(() => {
      this.#isFetchQueued = false;
      return this.#fetch();
    });
    fetch.catch(() => {});
  }

  async #fetch(): Promise<Snapshot> {
    return this.#catchUp(await this.database.changesSince(this.#latest.stamp));
  }

  #catchUp(changes: CatalogChanges): Snapshot {
    return this.#adopt(this.#latest.after(changes), changes.whole ? undefined : changes.entries);
  }

  #adopt(snapshot: Snapshot, changed: readonly CatalogEntry[] | undefined): Snapshot {
    checkFormat(snapshot.get("project", "project")?.format ?? formatVersion, `The catalog at ${this.database.label}`);
    const isNew = snapshot.stamp !== this.#latest.stamp;
    this.#latest = snapshot;
    if (isNew) this.#watchers.tell(snapshot, changed);
    return snapshot;
  }
}

/** A commit that changes nothing leaves an older catalog in its own format. */
function writesOf(draft: Draft, newId: () => string): CatalogEntry[] {
  const project = draft.get("project", "project");
  if (!project || (project.format < formatVersion && draft.writes().length > 0)) noteProject(draft, newId);
  return draft.writes();
}
