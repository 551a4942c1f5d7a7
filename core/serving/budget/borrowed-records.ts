import type { StreamEntry } from "../../catalog/entries.ts";
import type { Offsets } from "../../catalog/offsets.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { parquet, quote, type Relation } from "../../sql/text.ts";
import { FreshRecords } from "../../storage/source/fresh-records.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import type { TaskRunner } from "../../storage/tasks/task-runner.ts";
import type { BudgetedDatabase } from "./budgeted-database.ts";

/**
 * A stream's records that are not archived yet, for work in another DuckDB. The jobs' DuckDB has them already, so
 * those that a task needs are handed over in a scratch file, and the log is not read twice.
 */
export class BorrowedRecords extends FreshRecords {
  readonly #stream: StreamSpec;
  readonly #jobs: TaskRunner;
  readonly #database: Pick<BudgetedDatabase, "inTurn">;

  constructor(stream: StreamSpec, jobs: TaskRunner, database: Pick<BudgetedDatabase, "inTurn">) {
    super(stream, 0);
    this.#stream = stream;
    this.#jobs = jobs;
    this.#database = database;
  }

  override load(task: SqlTask, entry: StreamEntry, offsets: Offsets): Promise<{ table: Relation; gone: Offsets }> {
    const path = task.newPath();
    return this.#jobs.run(task.signal, async (jobTask) => {
      const fresh = jobTask.freshOf(this.#stream);
      // The jobs' own loads of the stream may wait for these two calls, so they must not queue for the budgeted database.
      const { table, gone } = await fresh.load(jobTask, entry, offsets);
      await fresh.trimIfArchived(jobTask, await jobTask.snapshot());
      // The raw message is needed only for rejects, so it is left out for all other records.
      const records = `SELECT * REPLACE (CASE WHEN _reject IS NOT NULL THEN _raw END AS _raw) FROM ${table}`;
      const layout = "COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, WRITE_BLOOM_FILTER false";
      await this.#database.inTurn(() =>
        jobTask.sql.run(`COPY (${records}) TO ${quote(path)} (FORMAT parquet, ${layout})`),
      );
      return { table: parquet([path]), gone };
    });
  }
}
