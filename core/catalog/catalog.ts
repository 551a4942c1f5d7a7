import { Mutex } from "async-mutex";
import type { CatalogDatabase } from "../ports/catalog-database.ts";
import { checkFormat, checkNotMoved, createProjectIfNew, formatVersion } from "./project.ts";
import { type Draft, Snapshot } from "./snapshot.ts";

/**
 * The one source of truth. It keeps the latest snapshot in memory and fetches only what has changed, so
 * neither a read nor a commit costs more as history grows.
 */
export class Catalog {
  readonly database: CatalogDatabase;
  readonly #newId: () => string;
  readonly #mutex = new Mutex();
  readonly #watchers = new Set<() => void>();
  #latest = new Snapshot(0, new Map());

  constructor(database: CatalogDatabase, newId: () => string) {
    this.database = database;
    this.#newId = newId;
  }

  /** Includes every commit that ended before the call. */
  snapshot(): Promise<Snapshot> {
    return this.#mutex.runExclusive(async () =>
      this.#adopt(this.#latest.after(await this.database.changesSince(this.#latest.stamp))),
    );
  }

  /** Runs `change` on the newest state, with other writers held back, and commits its writes at a stamp past `above`. */
  commit<T>(change: (draft: Draft) => T, above = 0): Promise<{ readonly result: T; readonly snapshot: Snapshot }> {
    return this.#mutex.runExclusive(async () => {
      let result: T | undefined;
      let next = this.#latest;
      await this.database.commit(
        this.#latest.stamp,
        (changes, stamp) => {
          const base = this.#adopt(this.#latest.after(changes));
          const draft = base.draft(stamp);
          result = change(draft);
          createProjectIfNew(draft, this.#newId);
          const writes = draft.writes();
          if (writes.length > 0) checkNotMoved(base, draft);
          next = writes.length > 0 ? draft.done() : base;
          return writes;
        },
        above,
      );
      return { result: result as T, snapshot: this.#adopt(next) };
    });
  }

  /** Resolves once this process has seen a snapshot that `isNews`, or when `timeout` does. */
  async changed(
    isNews: (snapshot: Snapshot) => boolean,
    timeout: (signal: AbortSignal) => Promise<void>,
    signal?: AbortSignal,
  ): Promise<void> {
    if (isNews(this.#latest) || signal?.aborted) return;
    const woken = new AbortController();
    const wake = (): void => woken.abort();
    const watcher = (): void => {
      if (isNews(this.#latest)) wake();
    };
    this.#watchers.add(watcher);
    signal?.addEventListener("abort", wake);
    await timeout(woken.signal);
    signal?.removeEventListener("abort", wake);
    this.#watchers.delete(watcher);
  }

  #adopt(snapshot: Snapshot): Snapshot {
    checkFormat(snapshot.get("project", "project")?.format ?? formatVersion, `The catalog at ${this.database.label}`);
    const changed = snapshot.stamp !== this.#latest.stamp;
    this.#latest = snapshot;
    if (changed) for (const watcher of this.#watchers) watcher();
    return snapshot;
  }
}
