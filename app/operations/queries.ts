import { resolve } from "node:path";
import { invalid } from "../../core/base/errors.ts";
import { arrowTable } from "../../core/base/schema/arrow.ts";
import type { Schema } from "../../core/base/schema/data-type.ts";
import { type Row, rowReader } from "../../core/base/schema/values.ts";
import { parseBounds, parseInstant } from "../../core/base/time/instant.ts";
import { Stream } from "../../core/builder/stream.ts";
import { siteQuery } from "../../core/federation/site-query.ts";
import { isMirror } from "../../core/operators/mirror/step.ts";
import type { ResultRow } from "../../core/ports/sink.ts";
import { type Query, queryColumns, queryRows } from "../../core/serving/reports/query.ts";
import { allTimeNote, isBounded, rangeNote } from "../../core/serving/reports/range-note.ts";
import { names, quote, type Relation } from "../../core/sql/text.ts";
import type { StorageTask } from "../../core/storage/tasks/task.ts";
import type { Continuum, Named, QueryOptions } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";

/** The command prints a note itself. For any other caller it is a warning in the log. */
export interface NotedQueryOptions extends QueryOptions {
  readonly onNote?: (note: string) => void;
}

const nameOf = (named: Named): string => (typeof named === "string" ? named : named?.name);

/** A mirror's rows have no earlier versions, so those that it had at a time are the ones up to that time. */
function asOfRange({ at, range, ...rest }: Query): Query {
  const to = Math.min(range.to, at === undefined ? Infinity : at + 1);
  return { ...rest, range: { from: Math.min(range.from, to), to } };
}

export function queries(
  project: OpenProject,
): Pick<Continuum, "query" | "queryBatches" | "queryArrow" | "queryToParquet"> {
  const { site, logger, clock } = project.runtime;
  const queryOf = (options: QueryOptions): Query => {
    if (options.require !== undefined && options.require !== "complete") {
      throw invalid(`"require" is ${JSON.stringify(options.require)}.`, 'Use "complete", or leave it out.');
    }
    return {
      range: parseBounds(options, clock.now()),
      at: options.at === undefined ? undefined : parseInstant(options.at, clock.now(), '"at"'),
      requireComplete: options.require === "complete",
      limit: options.limit,
    };
  };

  /** The SQL for a query's rows. A name that this project doesn't have may be a query over sites, or an export. */
  async function selectRows(
    task: StorageTask,
    named: Named,
    options: NotedQueryOptions,
  ): Promise<{ columns: Schema; rows: Relation }> {
    const isLocal = [...project.jobs, ...project.streams].some((source) => source.name === nameOf(named));
    // With no copy here, what `remote` gave stands for the export itself.
    const name = !isLocal && named instanceof Stream && named.spec.remote ? named.spec.topic : nameOf(named);
    const query = queryOf(options);
    const { onNote = (note) => logger.warn({ source: name }, note) } = options;
    if (isLocal || !site?.mayKnow(name)) {
      const source = project.source(named);
      const note = rangeNote(source, query.range);
      if (note) onNote(note);
      return {
        columns: queryColumns(source),
        rows: await queryRows(task, source, "plan" in source && isMirror(source) ? asOfRange(query) : query),
      };
    }
    const { columns, rows, explanation, coversAllTime } = await siteQuery(task, site, name, query);
    if (coversAllTime && isBounded(query.range)) onNote(allTimeNote(name));
    for (const missing of explanation.missing)
      logger.warn(missing, `The rows of "${name}" are partial. ${missing.problem}`);
    options.onExplain?.(explanation);
    return { columns: queryColumns({ columns }), rows };
  }

  async function* batchesOf(
    named: Named,
    options: QueryOptions,
    onColumns?: (columns: Schema) => void,
  ): AsyncIterable<ResultRow<Row>[]> {
    // The rows are all in hand before the first is given, so a retry never repeats any.
    const { task, table, columns } = await project.withRetries(
      `reading "${nameOf(named)}"`,
      options.signal,
      async (signal) => {
        const task = await project.runtime.tasks.begin(signal);
        try {
          const { columns, rows } = await selectRows(task, named, options);
          return { task, columns, table: await task.sql.table(rows) };
        } catch (error) {
          await task.end();
          throw await task.explain(error);
        }
      },
    );
    try {
      onColumns?.(columns);
      const read = rowReader(columns);
      for await (const page of task.sql.pages(table, names(columns))) yield page.map(read) as ResultRow<Row>[];
    } finally {
      await task.end();
    }
  }

  async function collect(
    named: Named,
    options: QueryOptions = {},
  ): Promise<{ columns: Schema; rows: ResultRow<Row>[] }> {
    let columns: Schema = {};
    const noteColumns = (found: Schema): void => {
      columns = found;
    };
    const batches: ResultRow<Row>[][] = [];
    for await (const batch of batchesOf(named, options, noteColumns)) batches.push(batch);
    return { columns, rows: batches.flat() };
  }

  return {
    query: (async (named: Named, options?: QueryOptions) => (await collect(named, options)).rows) as Continuum["query"],
    queryBatches: (named, options = {}) => batchesOf(named, options),
    queryArrow: (named, options) => collect(named, options).then(({ columns, rows }) => arrowTable(columns, rows)),
    queryToParquet: async (named, file, options = {}) =>
      project.task(`reading "${nameOf(named)}"`, options.signal, async (task) => {
        const { rows } = await selectRows(task, named, options);
        const [[count = 0] = []] = await task.sql.numbers(
          `COPY ${rows} TO ${quote(resolve(file))} (FORMAT parquet, COMPRESSION snappy)`,
        );
        return count;
      }),
  };
}
