/**
 * Where the catalog lives: JSON entries by collection and id, each with the stamp of the commit that last
 * changed it. The rules are all in core; a database only keeps entries and orders commits.
 */
export interface CatalogDatabase {
  /** Names this database in messages. Holds no secret. */
  readonly label: string;
  /** Every change after a stamp, from one consistent view. From 0 it gives the whole catalog. */
  changesSince(stamp: number): Promise<CatalogChanges>;
  /**
   * Takes the clock row, calls `decide` with the changes after `since` and this commit's stamp, and durably
   * writes what it returns. The clock row is held to the end, so no lower stamp appears after a higher one.
   * The stamp is the database's clock in microseconds, or one more than the last stamp or `above` if that is more.
   * If `decide` throws, or returns no writes, nothing is written and the last stamp stays.
   */
  commit(
    since: number,
    decide: (changes: CatalogChanges, stamp: number) => readonly CatalogEntry[],
    above?: number,
  ): Promise<void>;
  /** Forgets deletions at or before a stamp. A reader that is further behind then gets the whole catalog. */
  forgetDeletions(through: number): Promise<void>;
  /**
   * Removes what the database's own files still have of entries that were replaced or deleted. An erasure calls it, and
   * without it reports that they may be there.
   */
  readonly scrub?: (() => Promise<void>) | undefined;
  /**
   * Calls `onCommit` soon after any other connection commits, until `signal` aborts. Without it, a process that waits
   * for another's work has to poll. It may call too often, and it never throws. `onListening` is told whenever
   * notifications begin or cease to arrive, so that the caller can poll in between.
   */
  listen?(listener: CommitListener, signal: AbortSignal): void;
  close(): Promise<void>;
}

export interface CommitListener {
  onCommit(): void;
  onListening(isListening: boolean): void;
}

export interface CatalogEntry {
  readonly collection: string;
  readonly id: string;
  /** JSON text, or null for a deletion. */
  readonly body: string | null;
}

export interface CatalogChanges {
  /** The stamp of the last commit, or 0. */
  readonly stamp: number;
  /** The entries are the whole catalog, and replace what the reader holds. */
  readonly whole: boolean;
  readonly entries: readonly CatalogEntry[];
}
