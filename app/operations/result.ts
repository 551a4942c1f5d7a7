import { resolve } from "node:path";
import type { Table as ArrowTable, RecordBatch } from "apache-arrow";
import type { Schema } from "../../core/base/schema/data-type.ts";
import type { Row } from "../../core/base/schema/values.ts";
import { type Evaluated, rowBatches } from "../../core/serving/formats/evaluated.ts";
import { groupRowsWithin, writeParquet } from "../../core/serving/formats/parquet-file.ts";
import type { OrderedRows } from "../../core/serving/reports/time-order.ts";
import { OutOfMemoryError } from "../../core/sql/explain-error.ts";
import type { Table } from "../../core/sql/session.ts";
import type { Relation } from "../../core/sql/text.ts";
import type { StorageTask } from "../../core/storage/tasks/task.ts";
import type { OpenProject } from "../open-project.ts";

/** The SQL for some rows, in their order. Each column has the SQL type that `sqlType` gives for it. */
export interface Selection extends Partial<Pick<OrderedRows, "sortInPieces">> {
  readonly columns: Schema;
  readonly rows: Relation;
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
        const selection = await this.#select(task);
        return { task, columns: selection.columns, table: await evaluate(task, selection) };
      } catch (error) {
        await task.end();
        throw await task.explain(error);
      }
    });
    try {
      yield* encode({ task, table, columns });
    } finally {
      await task.end();
    }
  }

  batches(): AsyncIterable<R[]> {
    return this.read(rowBatches) as AsyncIterable<R[]>;
  }

  async rows(): Promise<R[]> {
    return (await collect(this.batches())).flat();
  }

  async *arrowBatches(): AsyncIterable<RecordBatch> {
    // Arrow is loaded on first use, since most runs never need it.
    const { arrowBatches } = await import("../../core/serving/formats/arrow-batches.ts");
    yield* this.read(arrowBatches);
  }

  async arrow(): Promise<ArrowTable> {
    const [arrow, batches] = await Promise.all([import("apache-arrow"), collect(this.arrowBatches())]);
    return new arrow.Table(batches);
  }

  /** Gives the number of rows. */
  toParquet(file: string): Promise<number> {
    return this.#project.task(this.#doing, this.#signal, async (task) => {
      const { sql, memory } = task;
      const selection = await this.#select(task);
      try {
        return await writeParquet(sql, selection.rows, resolve(file));
      } catch (error) {
        if (!(error instanceof OutOfMemoryError)) throw error;
        const table = await evaluate(task, selection);
        return writeParquet(sql, table.name, resolve(file), await groupRowsWithin(sql, table, memory.outputPieceBytes));
      }
    });
  }
}

async function evaluate({ sql }: StorageTask, { rows, sortInPieces }: Selection): Promise<Table> {
  try {
    return await sql.table(rows);
  } catch (error) {
    if (error instanceof OutOfMemoryError && sortInPieces) return sortInPieces();
    throw error;
  }
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
