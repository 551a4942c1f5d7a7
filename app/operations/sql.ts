import { invalid } from "../../core/base/errors.ts";
import { describeType, mapValues, type Schema } from "../../core/base/schema/data-type.ts";
import { rowBatches } from "../../core/serving/formats/evaluated.ts";
import { checkLimit, requiresComplete } from "../../core/serving/reports/query.ts";
import { answerSql, type SqlAnswer } from "../../core/serving/sql/answer-sql.ts";
import type { IncompleteRange } from "../../core/serving/sql/table-reads.ts";
import type { StorageTask } from "../../core/storage/tasks/task.ts";
import type { Continuum, SqlOptions, SqlResult } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";
import { collect, Result } from "./result.ts";

export const answeringSql = "answering a query in SQL";

export function selectSql(
  project: OpenProject,
  task: StorageTask,
  text: string,
  options: SqlOptions,
): Promise<SqlAnswer> {
  if (typeof text !== "string") throw invalid("The query is not text.", "Give one SELECT, as a string.");
  checkLimit(options.limit);
  const query = { text, requireComplete: requiresComplete(options.require), limit: options.limit };
  return project.sandboxes.use(task, (context) =>
    answerSql(task, context, [...project.streams, ...project.jobs], query),
  );
}

/** `onAnswer` is told what is not complete before the first row is given. */
export function sqlResult(
  project: OpenProject,
  text: string,
  options: SqlOptions,
  onAnswer: (incomplete: readonly IncompleteRange[]) => void,
): Result {
  return new Result(project, answeringSql, options.signal, async (task) => {
    const answer = await selectSql(project, task, text, options);
    onAnswer(answer.incomplete);
    return answer;
  });
}

/** Any column of an answer may have nulls, so its type doesn't say so. */
export function typeNames(columns: Schema): SqlResult["columns"] {
  return mapValues(columns, (type) => describeType({ ...type, nullable: false }));
}

export function sqlQueries(project: OpenProject): Pick<Continuum, "sql" | "sqlBatches"> {
  function sqlBatches(text: string, options: SqlOptions = {}): AsyncIterable<SqlResult> {
    let incomplete: readonly IncompleteRange[] = [];
    const result = sqlResult(project, text, options, (ranges) => {
      incomplete = ranges;
    });
    return result.read(async function* (evaluated) {
      const columns = typeNames(evaluated.columns);
      if (evaluated.table.rows === 0) yield { columns, rows: [], incomplete };
      for await (const rows of rowBatches(evaluated)) yield { columns, rows, incomplete };
    });
  }

  return {
    sqlBatches,
    async sql(text, options) {
      const batches = await collect(sqlBatches(text, options));
      return { ...(batches[0] as SqlResult), rows: batches.flatMap(({ rows }) => rows) };
    },
  };
}
