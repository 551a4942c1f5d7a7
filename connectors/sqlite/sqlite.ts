import { join, resolve } from "node:path";
import type { Clock } from "../../core/base/clock.ts";
import { assert } from "../../core/base/errors.ts";
import type {
  CatalogChanges,
  CatalogDatabase,
  CatalogEntry,
  CommitListener,
} from "../../core/ports/catalog-database.ts";
import type { Connector } from "../../core/ports/connector.ts";
import { Bell, listenToBell } from "./bell.ts";
import { type Layout, SqliteFile } from "./sqlite-file.ts";

export interface SqliteOptions {
  /** The database file. By default, `catalog.sqlite` in the project's data folder. */
  readonly path?: string;
}

/** A catalog in one file, which any number of processes on one machine can share. */
export function sqlite(options: SqliteOptions = {}): Connector<"catalog", CatalogDatabase> {
  return {
    kind: "catalog",
    async connect({ root, directory, clock }) {
      const path = resolve(root, options.path ?? join(directory, "catalog.sqlite"));
      const file = await SqliteFile.open(path, `the catalog at ${path}`, layout);
      return new SqliteCatalog(file, new Bell(`${path}-bell`), clock);
    },
  };
}

// Collections and ids are kept as JSON strings: UTF-8 would merge names that differ in a lone surrogate.
const layout: Layout = {
  applicationId: 0x436e7443,
  version: 1,
  tables: `
    CREATE TABLE clock (stamp INTEGER NOT NULL, forgotten INTEGER NOT NULL) STRICT;
    INSERT INTO clock VALUES (0, 0);
    CREATE TABLE entries (
      collection TEXT NOT NULL, id TEXT NOT NULL, stamp INTEGER NOT NULL, body TEXT, PRIMARY KEY (collection, id)
    ) STRICT;
    CREATE INDEX entries_by_stamp ON entries (stamp);
    CREATE INDEX deletions_by_stamp ON entries (stamp) WHERE body IS NULL;`,
};

class SqliteCatalog implements CatalogDatabase {
  readonly label: string;
  readonly #file: SqliteFile;
  readonly #bell: Bell;
  readonly #clock: Clock;
  /** Each of these stops one listener. */
  readonly #stops = new Set<() => void>();
  #isClosed = false;

  constructor(file: SqliteFile, bell: Bell, clock: Clock) {
    this.label = file.label;
    this.#file = file;
    this.#bell = bell;
    this.#clock = clock;
  }

  changesSince(stamp: number): Promise<CatalogChanges> {
    return this.#file.read(() => this.#changes(stamp));
  }

  async commit(
    since: number,
    decide: (changes: CatalogChanges, stamp: number) => readonly CatalogEntry[],
    above = 0,
  ): Promise<void> {
    const file = this.#file;
    const hasWritten = await file.write(() => {
      const changes = this.#changes(since);
      const stamp = Math.max(Math.floor(this.#clock.now() * 1000), changes.stamp + 1, above + 1);
      const entries = decide(changes, stamp);
      if (entries.length === 0) return false;
      const put = file.sql(`INSERT INTO entries VALUES (?, ?, ?, ?)
        ON CONFLICT (collection, id) DO UPDATE SET stamp = excluded.stamp, body = excluded.body`);
      for (const { collection, id, body } of entries)
        put.run(JSON.stringify(collection), JSON.stringify(id), stamp, body);
      file.sql("UPDATE clock SET stamp = ?").run(stamp);
      return true;
    });
    if (hasWritten && !this.#isClosed) this.#bell.ring();
  }

  forgetDeletions(through: number): Promise<void> {
    const file = this.#file;
    return file.write(() => {
      file.sql("DELETE FROM entries WHERE body IS NULL AND stamp <= ?").run(through);
      file.sql("UPDATE clock SET forgotten = max(forgotten, min(stamp, ?))").run(Math.floor(through));
    });
  }

  scrub(): Promise<void> {
    return this.#file.scrub();
  }

  listen(listener: CommitListener, signal: AbortSignal): void {
    if (signal.aborted || this.#isClosed) return;
    const file = this.#file;
    let seen: number | undefined;
    const look = async (): Promise<void> => {
      // The listener's own next read reports a failure.
      const version = await file.read(() => file.dataVersion()).catch(() => seen);
      if (version === seen || !this.#stops.has(stop)) return;
      seen = version;
      listener.onCommit();
    };
    const stopListening = listenToBell(this.#bell.path, {
      onHint: () => void look(),
      onHearing: (isHearing) => listener.onListening(isHearing),
    });
    const stop = (): void => {
      signal.removeEventListener("abort", stop);
      this.#stops.delete(stop);
      stopListening();
    };
    signal.addEventListener("abort", stop);
    this.#stops.add(stop);
    // The first look always tells the listener, which covers a commit made just before the bell was watched.
    void look();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const stop of this.#stops) stop();
    this.#bell.close();
    this.#file.close();
  }

  #changes(since: number): CatalogChanges {
    const file = this.#file;
    const clock = file.sql<{ stamp: number; forgotten: number }>("SELECT stamp, forgotten FROM clock").get();
    assert(clock !== undefined, "the catalog has a clock row");
    // A reader ahead of the clock holds a catalog that has since been restored from a backup.
    const whole = since === 0 || since < clock.forgotten || since > clock.stamp;
    if (since === clock.stamp) return { stamp: since, whole, entries: [] };
    const rows = whole
      ? file.sql<CatalogEntry>("SELECT collection, id, body FROM entries WHERE body IS NOT NULL ORDER BY stamp").all()
      : file.sql<CatalogEntry>("SELECT collection, id, body FROM entries WHERE stamp > ? ORDER BY stamp").all(since);
    const entries = rows.map((row) => ({
      collection: JSON.parse(row.collection),
      id: JSON.parse(row.id),
      body: row.body,
    }));
    return { stamp: clock.stamp, whole, entries };
  }
}
