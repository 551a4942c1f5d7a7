import type { Row } from "../../core/base/schema/values.ts";
import { parseBounds, parseInstant } from "../../core/base/time/instant.ts";
import { Stream } from "../../core/builder/stream.ts";
import { siteQuery } from "../../core/federation/site-query.ts";
import { isMirror } from "../../core/operators/mirror/step.ts";
import type { ResultRow } from "../../core/ports/sink.ts";
import { type Query, queryColumns, queryRows, requiresComplete } from "../../core/serving/reports/query.ts";
import { allTimeNote, isBounded, rangeNote } from "../../core/serving/reports/range-note.ts";
import type { StorageTask } from "../../core/storage/tasks/task.ts";
import type { Continuum, Named, QueryOptions } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";
import { Result, type Selection } from "./result.ts";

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

function queryOf(options: QueryOptions, now: number): Query {
  return {
    range: parseBounds(options, now),
    at: options.at === undefined ? undefined : parseInstant(options.at, now, '"at"'),
    where: options.where,
    requireComplete: requiresComplete(options.require),
    limit: options.limit,
  };
}

/** The SQL for a query's rows. A name that this project doesn't have may be a query over sites, or an export. */
async function selectRows(
  project: OpenProject,
  task: StorageTask,
  named: Named,
  options: NotedQueryOptions,
): Promise<Selection> {
  const { site, logger, clock } = project.runtime;
  const isLocal = [...project.jobs, ...project.streams].some((source) => source.name === nameOf(named));
  // With no copy here, what `remote` gave stands for the export itself.
  const name = !isLocal && named instanceof Stream && named.spec.remote ? named.spec.topic : nameOf(named);
  const query = queryOf(options, clock.now());
  const { onNote = (note) => logger.warn({ source: name }, note) } = options;
  if (isLocal || !site?.mayKnow(name)) {
    const source = project.source(named);
    const note = rangeNote(source, query.range);
    if (note) onNote(note);
    return {
      columns: queryColumns(source),
      ...(await queryRows(task, source, "plan" in source && isMirror(source) ? asOfRange(query) : query)),
    };
  }
  const { columns, explanation, coversAllTime, ...ordered } = await siteQuery(task, site, name, query);
  if (coversAllTime && isBounded(query.range)) onNote(allTimeNote(name));
  for (const missing of explanation.missing)
    logger.warn(missing, `The rows of "${name}" are partial. ${missing.problem}`);
  options.onExplain?.(explanation);
  return { columns: queryColumns({ columns }), ...ordered };
}

export function queryResult(
  project: OpenProject,
  named: Named,
  options: NotedQueryOptions = {},
): Result<ResultRow<Row>> {
  return new Result(project, `reading "${nameOf(named)}"`, options.signal, (task) =>
    selectRows(project, task, named, options),
  );
}

export function queries(
  project: OpenProject,
): Pick<Continuum, "query" | "queryBatches" | "queryArrow" | "queryArrowBatches" | "queryToParquet"> {
  return {
    query: (async (named: Named, options?: QueryOptions) =>
      queryResult(project, named, options).rows()) as Continuum["query"],
    queryBatches: (named, options) => queryResult(project, named, options).batches(),
    queryArrow: (named, options) => queryResult(project, named, options).arrow(),
    queryArrowBatches: (named, options) => queryResult(project, named, options).arrowBatches(),
    queryToParquet: (named, file, options) => queryResult(project, named, options).toParquet(file),
  };
}
