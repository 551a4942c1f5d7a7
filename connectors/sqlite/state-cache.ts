import { mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import Database from "better-sqlite3";
import { ContinuumError, messageOf } from "../../core/errors.ts";
import type { OpenStateCache, StateCache } from "../../core/ports/state-cache.ts";

/** Pages kept in memory, in KiB. The rest of the state stays on disk. */
const cacheKiB = 32 * 1024;

const codeOf = (error: unknown): string => (error instanceof Database.SqliteError ? error.code : "");

export const openStateCache: OpenStateCache = (file) => {
  mkdirSync(dirname(file), { recursive: true });
  try {
    return open(file);
  } catch (error) {
    if (codeOf(error).startsWith("SQLITE_BUSY")) return undefined;
    for (const ending of ["", "-wal"]) rmSync(file + ending, { force: true });
    return guarded(() => open(file));
  }
};

function open(file: string): StateCache {
  const database = new Database(file, { timeout: 0 });
  try {
    // A power failure may lose the last commits, and then the revision is an older one too.
    database.exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -${cacheKiB};
      BEGIN IMMEDIATE;
      CREATE TABLE IF NOT EXISTS entries (key TEXT, name TEXT, value TEXT NOT NULL, PRIMARY KEY (key, name)) WITHOUT ROWID;
      CREATE TABLE IF NOT EXISTS revision (id INTEGER PRIMARY KEY, token TEXT NOT NULL);
      COMMIT`);
    return cacheOver(database);
  } catch (error) {
    database.close();
    throw error;
  }
}

function cacheOver(database: Database.Database): StateCache {
  const select = database
    .prepare<[string, string], string>("SELECT value FROM entries WHERE key = ? AND name = ?")
    .pluck();
  const upsert = database.prepare("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)");
  const remove = database.prepare("DELETE FROM entries WHERE key = ? AND name = ?");
  const revision = database.prepare<[], string>("SELECT token FROM revision").pluck();
  const revise = database.prepare("INSERT OR REPLACE INTO revision VALUES (1, ?)");
  const write = (change: () => unknown): void =>
    guarded(() => {
      if (!database.inTransaction) database.exec("BEGIN");
      change();
    });
  return {
    revision: () => guarded(() => revision.get()),
    get: (key, name) => guarded(() => select.get(key, name)),
    set: (key, name, value) => write(() => (value === null ? remove.run(key, name) : upsert.run(key, name, value))),
    clear: () => write(() => database.exec("DELETE FROM entries; DELETE FROM revision")),
    commit: (token) =>
      write(() => {
        revise.run(token);
        database.exec("COMMIT");
      }),
    rollback: () => guarded(() => void (database.inTransaction && database.exec("ROLLBACK"))),
    close: () => void database.close(),
  };
}

function guarded<T>(use: () => T): T {
  try {
    return use();
  } catch (cause) {
    const problem = `The local copy of a job's state failed: ${messageOf(cause)}.`;
    throw new ContinuumError("unavailable", {
      problem,
      remedy: "Make room on the disk, or delete .continuum/cache, which loses nothing.",
      cause,
    });
  }
}
