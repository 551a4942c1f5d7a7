import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout } from "node:timers/promises";
import { ContinuumError, invalid } from "../../core/base/errors.ts";
import type { Backoff } from "../../core/base/retry.ts";
import { backoffMs, retry } from "../../core/base/retry.ts";
import { diskError } from "../folder/disk-error.ts";
import { Connection, type Statement } from "./connection.ts";
import { isBusy, resultCodeOf, sqliteError } from "./sqlite-error.ts";

/** Our own transactions take milliseconds, so a lock held this long belongs to something stuck. */
const lockWaitMsMax = 30_000;
const lockPolling: Backoff = { firstMs: 2.5, maxMs: 2.5, jitter: 0.6 };
const walBytesKept = 16 * 1024 * 1024;

export interface Layout {
  /** Tells our kinds of file from each other, and from other programs' databases. */
  readonly applicationId: number;
  readonly version: number;
  /** Settings that take effect only on an empty file. */
  readonly pragmas?: string;
  readonly tables: string;
}

/**
 * A durable SQLite file that many connections share. A transaction never spans an `await`, so connections in one
 * process can't deadlock, and the wait for another process's lock doesn't block the event loop.
 */
export class SqliteFile {
  readonly label: string;
  readonly #database: Connection;

  private constructor(database: Connection, label: string) {
    this.#database = database;
    this.label = label;
  }

  static async open(path: string, label: string, layout: Layout): Promise<SqliteFile> {
    let file: SqliteFile | undefined;
    try {
      await mkdir(dirname(path), { recursive: true });
      file = new SqliteFile(new Connection(path), label);
      await file.#prepare(layout);
      return file;
    } catch (error) {
      file?.close();
      throw resultCodeOf(error) ? sqliteError(label, error) : diskError(label, error);
    }
  }

  sql<Row = unknown>(text: string): Statement<Row> {
    return this.#database.sql<Row>(text);
  }

  /** Runs `work` on one consistent view. */
  read<Result>(work: () => Result): Promise<Result> {
    return this.#whenUnlocked(() => this.#transaction("BEGIN", work));
  }

  /** Runs `work` once, holding the write lock, and commits unless it throws. */
  write<Result>(work: () => Result): Promise<Result> {
    return this.#whenUnlocked(() => this.#transaction("BEGIN IMMEDIATE", work));
  }

  /** Changes whenever another connection commits. Call it inside a transaction. */
  dataVersion(): number {
    return Number(this.#database.pragma("data_version"));
  }

  /** Hands freed pages back to the file system now, unless a reader still needs them. */
  async shrink(): Promise<void> {
    await this.#whenUnlocked(() => this.#database.pragma("wal_checkpoint(TRUNCATE)"));
  }

  /** Writes the file anew. Deleted rows otherwise stay in free pages, and in the unused parts of the others. */
  async scrub(): Promise<void> {
    await this.#whenUnlocked(() => this.#database.exec("VACUUM"));
    await this.emptyWal();
  }

  /** Empties the write-ahead log, which has earlier versions of pages. It waits for the readers that still need them. */
  async emptyWal(): Promise<void> {
    const deadline = performance.now() + lockWaitMsMax;
    while (await this.#whenUnlocked(() => this.#database.pragma("wal_checkpoint(TRUNCATE)"))) {
      if (performance.now() > deadline)
        throw new ContinuumError("unavailable", {
          problem: `Can't empty the write-ahead log of ${this.label}: another program is reading it.`,
          remedy: "Close that program, and try again.",
        });
      await setTimeout(lockPolling.maxMs);
    }
  }

  close(): void {
    this.#database.close();
  }

  async #prepare(layout: Layout): Promise<void> {
    const database = this.#database;
    // Look before changing any setting, so that a file we refuse is left as it was.
    const empty = await this.read(() => this.#isEmpty(layout));
    await this.#whenUnlocked(() => {
      if (empty) database.exec(layout.pragmas ?? "");
      database.exec(
        `PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = ${walBytesKept}`,
      );
    });
    if (!empty) return;
    await this.write(() => {
      if (!this.#isEmpty(layout)) return;
      database.exec(layout.tables);
      database.exec(`PRAGMA application_id = ${layout.applicationId}; PRAGMA user_version = ${layout.version}`);
    });
  }

  #isEmpty(layout: Layout): boolean {
    if (this.sql("SELECT 1 FROM sqlite_schema").get() === undefined) return true;
    if (this.#database.pragma("application_id") !== layout.applicationId) {
      throw invalid(`Can't use ${this.label}: the file is a database of something else.`, "Give another path.");
    }
    const version = Number(this.#database.pragma("user_version"));
    if (version <= layout.version) return false;
    throw invalid(
      `Can't use ${this.label}: it has format ${version}, and this version of Continuum reads up to ${layout.version}.`,
      "Upgrade Continuum.",
    );
  }

  #transaction<Result>(begin: string, work: () => Result): Result {
    this.sql(begin).run();
    try {
      const result = work();
      this.sql("COMMIT").run();
      return result;
    } finally {
      if (this.#database.inTransaction) this.sql("ROLLBACK").run();
    }
  }

  async #whenUnlocked<Result>(attempt: () => Result): Promise<Result> {
    const deadline = performance.now() + lockWaitMsMax;
    const attemptIfOpen = (): Result => {
      if (this.#database.isOpen) return attempt();
      const problem = `Can't use ${this.label}: it has been closed.`;
      throw new ContinuumError("unavailable", { problem, remedy: "Open the project again." });
    };
    try {
      return await retry(attemptIfOpen, {
        delayAfter: (error, failures) =>
          isBusy(error) && performance.now() <= deadline ? backoffMs(lockPolling, failures) : undefined,
      });
    } catch (error) {
      throw resultCodeOf(error) ? sqliteError(this.label, error) : error;
    }
  }
}
