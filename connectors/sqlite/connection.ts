import { DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";

/** The driver cuts text short at a NUL. Bind text that may hold one as bytes. */
export type Parameter = string | number | bigint | Uint8Array | null;

export interface Statement<Row> {
  run(...parameters: Parameter[]): { readonly changes: number | bigint; readonly lastInsertRowid: number | bigint };
  get(...parameters: Parameter[]): Row | undefined;
  all(...parameters: Parameter[]): Row[];
  iterate(...parameters: Parameter[]): Iterable<Row>;
}

/** One connection to a SQLite file. It never waits for a lock. No other file of ours knows the driver. */
export class Connection {
  readonly #database: DatabaseSyncInstance;
  readonly #statements = new Map<string, Statement<unknown>>();

  constructor(path: string) {
    this.#database = new DatabaseSync(path, { timeout: 0 });
  }

  get isOpen(): boolean {
    return this.#database.isOpen;
  }

  get inTransaction(): boolean {
    return this.#database.isTransaction;
  }

  /** Each text is compiled once. */
  sql<Row = unknown>(text: string): Statement<Row> {
    let statement = this.#statements.get(text);
    if (statement === undefined) {
      statement = this.#database.prepare(text);
      this.#statements.set(text, statement);
    }
    return statement as Statement<Row>;
  }

  /** Runs any number of statements that take no parameters. */
  exec(script: string): void {
    this.#database.exec(script);
  }

  /** Gives SQL a function of one text. */
  define(name: string, compute: (text: string) => number): void {
    this.#database.function(name, compute);
  }

  /** The first value that a pragma gives. */
  pragma(name: string): unknown {
    return Object.values(this.sql<object>(`PRAGMA ${name}`).get() ?? {})[0];
  }

  close(): void {
    if (this.isOpen) this.#database.close();
  }
}
