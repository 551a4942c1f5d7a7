import { rmSync } from "node:fs";
import type { OpenSpillFile, SpilledEntry, SpillFile } from "../../core/ports/spill-file.ts";
import { Connection } from "./connection.ts";
import { sqliteError } from "./sqlite-error.ts";

export const openSpillFile: OpenSpillFile = (path) => explained(path, () => new SqliteSpillFile(path));

function explained<Result>(path: string, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    throw sqliteError(`the operator state at ${path}`, error);
  }
}

/** The file doesn't outlive its process, so it needs no journal and no sync. Keys are JSON, and so hold no NUL. */
class SqliteSpillFile implements SpillFile {
  readonly #path: string;
  readonly #connection: Connection;

  constructor(path: string) {
    this.#path = path;
    this.#connection = new Connection(path);
    this.#connection.exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
      CREATE TABLE entries (key TEXT PRIMARY KEY, newest REAL NOT NULL, value BLOB NOT NULL) STRICT;
      CREATE INDEX entries_by_time ON entries (newest)`);
  }

  get(key: string): Uint8Array | undefined {
    const select = this.#connection.sql<Pick<SpilledEntry, "value">>("SELECT value FROM entries WHERE key = ?");
    return explained(this.#path, () => select.get(key)?.value);
  }

  put(entries: readonly SpilledEntry[]): void {
    const insert = this.#connection.sql("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)");
    explained(this.#path, () => {
      this.#connection.exec("BEGIN");
      for (const { key, newest, value } of entries) insert.run(key, newest, value);
      this.#connection.exec("COMMIT");
    });
  }

  deleteBefore(time: number, count: number): void {
    const oldest = "SELECT rowid FROM entries WHERE newest < ? LIMIT ?";
    explained(this.#path, () =>
      this.#connection.sql(`DELETE FROM entries WHERE rowid IN (${oldest})`).run(time, count),
    );
  }

  bytes(): number {
    return Number(this.#connection.pragma("page_count")) * Number(this.#connection.pragma("page_size"));
  }

  close(): void {
    this.#connection.close();
    rmSync(this.#path, { force: true });
  }
}
