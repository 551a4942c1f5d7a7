import {
  type DuckDBConnection,
  DuckDBDataChunk,
  type DuckDBMaterializedResult,
  type DuckDBValue,
} from "@duckdb/node-api";
import { limits } from "../base/limits.ts";
import type { Relation } from "./text.ts";

/** A table that a session has made. */
export interface Table {
  readonly name: Relation;
  readonly rows: number;
}

/** When a session's statements run, and what their errors mean. */
export interface SessionPolicy {
  /** Runs a statement when its turn comes. `interrupt` makes it fail. */
  run<T>(statement: () => Promise<T>, interrupt: () => void): Promise<T>;
  explain(cause: unknown): Error;
}

/** The most rows that a DuckDB chunk holds. */
const chunkRows = 2048;

/** One connection, used by one task, a statement at a time. Its temporary tables go when it closes. */
export class Session {
  readonly #connection: DuckDBConnection;
  readonly #policy: SessionPolicy;
  readonly #signal: AbortSignal | undefined;
  readonly #interrupt = (): void => this.#connection.interrupt();
  readonly #rowNumbers = new WeakMap<Table, string>();
  #tables = 0;

  constructor(connection: DuckDBConnection, policy: SessionPolicy, signal: AbortSignal | undefined) {
    this.#connection = connection;
    this.#policy = policy;
    this.#signal = signal;
    signal?.addEventListener("abort", this.#interrupt);
  }

  run(sql: string): Promise<DuckDBMaterializedResult> {
    return this.#inTurn(() => this.#connection.run(sql));
  }

  #inTurn<T>(step: () => Promise<T>): Promise<T> {
    return this.#policy.run(async () => {
      this.#signal?.throwIfAborted();
      try {
        return await step();
      } catch (error) {
        this.#signal?.throwIfAborted();
        throw this.#policy.explain(error);
      }
    }, this.#interrupt);
  }

  async rows(sql: string): Promise<DuckDBValue[][]> {
    return (await this.run(sql)).getRows();
  }

  /** For a query whose columns are all numbers or null. A null is NaN. */
  async numbers(sql: string): Promise<number[][]> {
    return (await this.rows(sql)).map((row) => row.map((value) => (value === null ? Number.NaN : Number(value))));
  }

  /** Evaluates a relation once, keeping its order. With a `sharedName`, all sessions see the table until it is dropped. */
  async table(relation: Relation, sharedName?: Relation): Promise<Table> {
    const name = sharedName ?? `_t${++this.#tables}`;
    const kind = sharedName ? "TABLE" : "TEMP TABLE";
    const [[rows = 0] = []] = await this.numbers(`CREATE ${kind} ${name} AS FROM ${relation}`);
    return { name, rows };
  }

  /** The column that numbers a table's rows from 0. A user's column called `rowid` hides DuckDB's own. */
  async rowNumber(table: Table): Promise<string> {
    const known = this.#rowNumbers.get(table);
    if (known !== undefined) return known;
    const columns = (await this.run(`FROM ${table.name} LIMIT 0`)).columnNames();
    const column = columns.some((name) => name.toLowerCase() === "rowid") ? "_number" : "rowid";
    if (column !== "rowid") {
      const numbered = `SELECT *, row_number() OVER () - 1 AS ${column} FROM ${table.name}`;
      await this.run(`CREATE OR REPLACE TEMP TABLE ${table.name} AS ${numbered}`);
    }
    this.#rowNumbers.set(table, column);
    return column;
  }

  /** A table's rows in order, a bounded number at a time. Other statements may run between pages. */
  async *pages(table: Table, columns: readonly string[]): AsyncIterable<DuckDBValue[][]> {
    for await (const page of this.pageRelations(table))
      yield* (await this.run(`SELECT ${columns} FROM ${page}`)).yieldRows();
  }

  /** The same pages, as SQL. */
  async *pageRelations(table: Table): AsyncIterable<Relation> {
    for (let from = 0; from < table.rows; from += limits.pageRows) {
      const number = table.rows > limits.pageRows && (await this.rowNumber(table));
      yield number
        ? `(FROM ${table.name} WHERE ${number} >= ${from} AND ${number} < ${from + limits.pageRows})`
        : table.name;
    }
  }

  /**
   * A table's rows in order, in DuckDB's own chunks, each of which is emptied when the next is asked for. It holds far
   * fewer rows than `pages` does, but another statement in this session would end it.
   */
  async *chunks(table: Table, columns: readonly string[]): AsyncIterable<DuckDBDataChunk> {
    if (table.rows === 0) return;
    const result = await this.#inTurn(() => this.#connection.stream(`SELECT ${columns} FROM ${table.name}`));
    for (let read = 0; read < table.rows; ) {
      const chunk = await this.#inTurn(async () => {
        const next = await result.fetchChunk();
        if (next && next.rowCount > 0) return next;
        // To DuckDB's client, a stream that has failed looks like one that has ended.
        throw new Error(`DuckDB stopped after ${read} of ${table.rows} rows.`);
      });
      read += chunk.rowCount;
      yield chunk;
      // Its text is outside the heap, where the garbage collector sees no reason to hurry.
      chunk.reset();
    }
  }

  /** An empty table, from column definitions such as `a BIGINT`. */
  async create(columns: readonly string[]): Promise<Relation> {
    const name = `_t${++this.#tables}`;
    await this.run(`CREATE TEMP TABLE ${name} (${columns})`);
    return name;
  }

  async append(table: Relation, rows: readonly (readonly DuckDBValue[])[]): Promise<void> {
    if (rows.length === 0) return;
    const appender = await this.#connection.createAppender(table, "main", "temp");
    try {
      const types = Array.from({ length: appender.columnCount }, (_, at) => appender.columnType(at));
      for (let from = 0; from < rows.length; from += chunkRows) {
        const chunk = DuckDBDataChunk.create(types);
        chunk.setRows(rows.slice(from, from + chunkRows));
        appender.appendDataChunk(chunk);
        // Its text is outside the heap, where the garbage collector sees no reason to hurry.
        chunk.reset();
      }
      appender.flushSync();
    } catch (error) {
      throw this.#policy.explain(error);
    } finally {
      appender.closeSync();
    }
  }

  /** Notes which tables exist, so that `dropSince` can drop those that are made afterwards. */
  mark(): number {
    return this.#tables;
  }

  async dropSince(mark: number): Promise<void> {
    for (let table = mark + 1; table <= this.#tables; table++) await this.run(`DROP TABLE IF EXISTS _t${table}`);
  }

  close(): void {
    this.#signal?.removeEventListener("abort", this.#interrupt);
    this.#connection.closeSync();
  }
}
