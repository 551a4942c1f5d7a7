import { resolve } from "node:path";
import { invalid } from "../../core/errors.ts";
import type { ResultRow } from "../../core/ports/sink.ts";
import { type Query, queryColumns, queryRows } from "../../core/reports/query.ts";
import { arrowTable } from "../../core/schema/arrow.ts";
import { type Row, rowReader } from "../../core/schema/values.ts";
import { names, quote } from "../../core/sql/text.ts";
import { Task } from "../../core/task.ts";
import { parseBounds } from "../../core/time/instant.ts";
import type { Continuum, Named, QueryOptions } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";

export function queries(
  project: OpenProject,
): Pick<Continuum, "query" | "queryBatches" | "queryArrow" | "queryToParquet"> {
  const queryOf = (options: QueryOptions): Query => {
    if (options.require !== undefined && options.require !== "complete") {
      throw invalid(`"require" is ${JSON.stringify(options.require)}.`, 'Use "complete", or leave it out.');
    }
    return {
      range: parseBounds(options, project.runtime.clock.now()),
      requireComplete: options.require === "complete",
      limit: options.limit,
    };
  };

  async function* queryBatches(named: Named, options: QueryOptions = {}): AsyncIterable<ResultRow<Row>[]> {
    const source = project.source(named);
    const columns = queryColumns(source);
    const read = rowReader(columns);
    // The rows are all in hand before the first is given, so a retry never repeats any.
    const { task, table } = await project.persist(`reading "${source.name}"`, options.signal, async (signal) => {
      const task = await Task.begin(project.runtime, signal);
      try {
        return { task, table: await task.sql.table(await queryRows(task, source, queryOf(options))) };
      } catch (error) {
        await task.end();
        throw error;
      }
    });
    try {
      for await (const page of task.sql.pages(table, names(columns))) yield page.map(read) as ResultRow<Row>[];
    } finally {
      await task.end();
    }
  }

  async function query(source: Named, options?: QueryOptions): Promise<ResultRow<Row>[]> {
    const batches: ResultRow<Row>[][] = [];
    for await (const batch of queryBatches(source, options)) batches.push(batch);
    return batches.flat();
  }

  return {
    query: query as Continuum["query"],
    queryBatches,
    queryArrow: async (source, options) =>
      arrowTable(queryColumns(project.source(source)), await query(source, options)),
    async queryToParquet(named, file, options = {}) {
      const source = project.source(named);
      return project.task(`reading "${source.name}"`, options.signal, async (task) => {
        const rows = await queryRows(task, source, queryOf(options));
        const [[count = 0] = []] = await task.sql.numbers(
          `COPY ${rows} TO ${quote(resolve(file))} (FORMAT parquet, COMPRESSION snappy)`,
        );
        return count;
      });
    },
  };
}
