import { resolve } from "node:path";
import type { Table as ArrowTable } from "apache-arrow";
import { arrowTable } from "../../core/base/schema/arrow.ts";
import type { Schema } from "../../core/base/schema/data-type.ts";
import { type Row, rowReader } from "../../core/base/schema/values.ts";
import type { Session, Table } from "../../core/sql/session.ts";
import { names, quote, type Relation } from "../../core/sql/text.ts";
import type { StorageTask } from "../../core/storage/tasks/task.ts";
import type { OpenProject } from "../open-project.ts";

/** The SQL for some rows, in their order. Each column has the SQL type that `sqlType` gives for it. */
export interface Selection {
  readonly columns: Schema;
  readonly rows: Relation;
}

/** A selection's rows in a table of DuckDB's, which spills to disk what doesn't fit in `memory`. */
export interface Evaluated {
  readonly sql: Session;
  readonly table: Table;
  readonly columns: Schema;
}

/** A query's rows, in each form that the API and the commands give them. Each method runs the query afresh. */
export class Result<R extends Row = Row> {
  readonly #project: OpenProject;
  readonly #doing: string;
  readonly #signal: AbortSignal | undefined;
  readonly #select: (task: StorageTask) => Promise<Selection>;

  /** `doing` names the work in the log, as in `reading "orders"`. `select` is called again after a passing fault. */
  constructor(
    project: OpenProject,
    doing: string,
    signal: AbortSignal | undefined,
    select: (task: StorageTask) => Promise<Selection>,
  ) {
    this.#project = project;
    this.#doing = doing;
    this.#signal = signal;
    this.#select = select;
  }

  /** Gives what `encode` makes of the rows. They are all evaluated before it starts, so a retry never repeats any. */
  async *read<T>(encode: (evaluated: Evaluated) => AsyncIterable<T>): AsyncIterable<T> {
    const { task, table, columns } = await this.#project.withRetries(this.#doing, this.#signal, async (signal) => {
      const task = await this.#project.runtime.tasks.begin(signal);
      try {
        const { columns, rows } = await this.#select(task);
        return { task, columns, table: await task.sql.table(rows) };
      } catch (error) {
        await task.end();
        throw await task.explain(error);
      }
    });
    try {
      yield* encode({ sql: task.sql, table, columns });
    } finally {
      await task.end();
    }
  }

  batches(): AsyncIterable<R[]> {
    return this.read(rowBatches) as AsyncIterable<R[]>;
  }

  async rows(): Promise<R[]> {
    const batches: R[][] = [];
    for await (const batch of this.batches()) batches.push(batch);
    return batches.flat();
  }

  async arrow(): Promise<ArrowTable> {
    let columns: Schema = {};
    const batches: Row[][] = [];
    const read = this.read((evaluated) => {
      columns = evaluated.columns;
      return rowBatches(evaluated);
    });
    for await (const batch of read) batches.push(batch);
    return arrowTable(columns, batches.flat());
  }

  /** Gives the number of rows. */
  toParquet(file: string): Promise<number> {
    return this.#project.task(this.#doing, this.#signal, async (task) => {
      const { rows } = await this.#select(task);
      const [[count = 0] = []] = await task.sql.numbers(
        `COPY ${rows} TO ${quote(resolve(file))} (FORMAT parquet, COMPRESSION snappy)`,
      );
      return count;
    });
  }
}

export async function* rowBatches({ sql, table, columns }: Evaluated): AsyncIterable<Row[]> {
  const read = rowReader(columns);
  for await (const page of sql.pages(table, names(columns))) yield page.map(read);
}
