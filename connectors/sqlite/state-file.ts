import { crc32 } from "node:zlib";
import { Connection } from "./connection.ts";

/** Pages kept in memory, in KiB. The rest of the state stays on disk. */
const cacheKiB = 32 * 1024;
const pageBytes = 1024;

const tables = [
  "CREATE TABLE entries (id TEXT PRIMARY KEY, crc INTEGER NOT NULL, value TEXT NOT NULL) STRICT, WITHOUT ROWID",
  // Its rows are long. Among the entries they would slow every search, since SQLite reads all of a row to compare it.
  "CREATE TABLE journal (id INTEGER PRIMARY KEY, crc INTEGER NOT NULL, value TEXT NOT NULL) STRICT",
  "CREATE TABLE revision (id INTEGER PRIMARY KEY, token TEXT NOT NULL, checksum INTEGER NOT NULL) STRICT",
];

/** The file reads without error, but doesn't hold what was written to it. */
export class StateMismatch extends Error {}

interface Entry {
  readonly crc: number;
  readonly value: string;
}

interface Revision {
  readonly token: string;
  readonly checksum: number;
}

/** The CRC of the two texts end to end. */
const crcOf = (id: string, value: string): number => crc32(value, crc32(id));

/** Small enough that adding to a sum below it is exact in a double. */
const checksumModulus = 2 ** 52;

/** Each term counts one more than its CRC, so that even a term whose CRC is zero is missed. */
const withTerm = (sum: number, crc: number): number => (sum + crc + 1) % checksumModulus;
const withoutTerm = (sum: number, crc: number): number => (sum + checksumModulus - crc - 1) % checksumModulus;

/**
 * A `process` step's entries and its journal, in a SQLite file. Each row has a CRC, and each commit stores the sum of them
 * all and of its token's. A sum can be kept up as entries come and go, so a commit costs only what it changed.
 */
export class StateFile {
  readonly #connection: Connection;
  /** The sum over the entries, with the writes that are not committed yet. */
  #sum = 0;
  #committedSum = 0;

  /** Locks the file until `close`, and reads all of it. Throws unless it is exactly as some commit left it. */
  constructor(path: string) {
    this.#connection = new Connection(path);
    try {
      // A commit writes a whole page for each entry that it changed, so pages are small. Nothing is synced,
      // since a file that a power failure has spoiled fails the checks below, and is rebuilt.
      this.#connection.exec(`PRAGMA page_size = ${pageBytes}; PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;
        PRAGMA synchronous = OFF;
        PRAGMA cache_size = -${cacheKiB}; BEGIN IMMEDIATE`);
      // A file of the first release lacks only the journal.
      for (const table of tables) this.#connection.exec(table.replace("TABLE", "TABLE IF NOT EXISTS"));
      this.#checkStructure();
      this.#checkContents();
      this.#connection.exec("COMMIT");
    } catch (error) {
      this.close();
      throw error;
    }
  }

  token(): string | undefined {
    return this.#connection.sql<Pick<Revision, "token">>("SELECT token FROM revision").get()?.token;
  }

  get(id: string): string | undefined {
    // Outside a transaction, each read would begin and end one of its own.
    const entry = this.#inTransaction().sql<Entry>("SELECT crc, value FROM entries WHERE id = ?").get(id);
    if (entry && entry.crc !== crcOf(id, entry.value)) throw new StateMismatch("an entry doesn't match its CRC");
    return entry?.value;
  }

  /** The first ids in a range. */
  idsBetween(from: string, to: string, count: number): string[] {
    const entries = this.#inTransaction()
      .sql<Entry & { id: string }>("SELECT * FROM entries WHERE id >= ? AND id < ? ORDER BY id LIMIT ?")
      .all(from, to, count);
    if (entries.some(({ id, crc, value }) => crc !== crcOf(id, value)))
      throw new StateMismatch("an entry doesn't match its CRC");
    return entries.map(({ id }) => id);
  }

  /** Null deletes. */
  set(id: string, value: string | null): void {
    const connection = this.#inTransaction();
    const replaced = connection.sql<Pick<Entry, "crc">>("SELECT crc FROM entries WHERE id = ?").get(id);
    if (replaced) this.#sum = withoutTerm(this.#sum, replaced.crc);
    if (value === null) {
      connection.sql("DELETE FROM entries WHERE id = ?").run(id);
      return;
    }
    const crc = crcOf(id, value);
    connection.sql("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)").run(id, crc, value);
    this.#sum = withTerm(this.#sum, crc);
  }

  /** Oldest first. */
  *journal(): Iterable<{ readonly id: number; readonly value: string }> {
    const rows = this.#connection.sql<Entry & { id: number }>("SELECT * FROM journal ORDER BY id");
    for (const row of rows.iterate()) {
      if (row.crc !== crcOf(String(row.id), row.value)) throw new StateMismatch("the journal doesn't match its CRC");
      yield row;
    }
  }

  appendToJournal(id: number, value: string): void {
    const crc = crcOf(String(id), value);
    this.#inTransaction().sql("INSERT INTO journal VALUES (?, ?, ?)").run(id, crc, value);
    this.#sum = withTerm(this.#sum, crc);
  }

  trimJournal(through: number): void {
    const deletion = this.#inTransaction().sql<Pick<Entry, "crc">>("DELETE FROM journal WHERE id <= ? RETURNING crc");
    for (const { crc } of deletion.all(through)) this.#sum = withoutTerm(this.#sum, crc);
  }

  clear(): void {
    this.#inTransaction().exec("DELETE FROM entries; DELETE FROM journal; DELETE FROM revision");
    this.#sum = 0;
  }

  commit(token: string): void {
    const connection = this.#inTransaction();
    connection.sql("INSERT OR REPLACE INTO revision VALUES (1, ?, ?)").run(token, withTerm(this.#sum, crc32(token)));
    connection.exec("COMMIT");
    this.#committedSum = this.#sum;
  }

  rollback(): void {
    if (this.#connection.inTransaction) this.#connection.exec("ROLLBACK");
  }

  close(): void {
    this.#connection.close();
  }

  #inTransaction(): Connection {
    if (!this.#connection.inTransaction) {
      this.#connection.exec("BEGIN");
      this.#sum = this.#committedSum;
    }
    return this.#connection;
  }

  #schema(): string[] {
    const rows = this.#connection.sql<{ sql: string }>("SELECT sql FROM sqlite_schema ORDER BY name").all();
    return rows.map(({ sql }) => sql);
  }

  /** Damage to a column's type or to the list of free pages changes no entry yet, but would spoil later writes. */
  #checkStructure(): void {
    if (this.#schema().join() !== tables.join()) throw new StateMismatch("its tables are not the expected ones");
    const verdict = this.#connection.pragma("integrity_check(1)");
    if (verdict !== "ok") throw new StateMismatch(String(verdict));
    // A sound file has no such row. This also fails if the header has come to say that the file can't be written.
    this.#connection.exec("DELETE FROM revision WHERE id != 1");
  }

  #checkContents(): void {
    // This takes half the time of a loop over the rows, which would make an object of each.
    this.#connection.define("crc32", (text) => crc32(text));
    const scan = this.#connection.sql<{ spoiled: number; sum: number }>(`SELECT
      count(*) FILTER (WHERE crc != crc32(id || value)) AS spoiled, coalesce(sum(crc + 1), 0) % ${checksumModulus} AS sum
      FROM (SELECT * FROM entries UNION ALL SELECT * FROM journal)`);
    const { spoiled, sum = 0 } = scan.get() ?? {};
    if (spoiled !== 0) throw new StateMismatch("an entry doesn't match its CRC");
    const revision = this.#connection.sql<Revision>("SELECT token, checksum FROM revision").get();
    const matches = revision ? revision.checksum === withTerm(sum, crc32(revision.token)) : sum === 0;
    if (!matches) throw new StateMismatch("its entries don't match their checksum");
    this.#committedSum = sum;
  }
}
