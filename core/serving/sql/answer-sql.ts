import type { Schema } from "../../base/schema/data-type.ts";
import { parquet, type Relation } from "../../sql/text.ts";
import type { CatalogTask, ScanTask } from "../../storage/tasks/task.ts";
import { type Query, queryColumns, type Source } from "../reports/query.ts";
import { typedResult } from "./result-columns.ts";
import { resultPath, type Sandbox, type SqlTable } from "./sandbox.ts";
import { sandboxTask } from "./sandbox-task.ts";
import { type IncompleteRange, incompleteRanges, tableRead, timesNeeded } from "./table-reads.ts";

export interface SqlQuery extends Pick<Query, "requireComplete" | "limit"> {
  readonly text: string;
}

export interface SqlAnswer {
  readonly columns: Schema;
  /** In the query's order, for the task's own session. */
  readonly rows: Relation;
  readonly incomplete: readonly IncompleteRange[];
}

/** An open sandbox, with a folder that lasts as long as the task. */
export interface SandboxContext extends Pick<ScanTask, "freshOf"> {
  readonly sandbox: Sandbox;
  readonly folder: string;
}

/** Plans a user's query, fetches what it needs from one snapshot, and runs it. */
export async function answerSql(
  task: ScanTask & CatalogTask,
  { sandbox, folder, freshOf }: SandboxContext,
  sources: readonly Source[],
  query: SqlQuery,
): Promise<SqlAnswer> {
  const planned = await sandbox.plan(query.text, sources.map(tableOf));
  const snapshot = await task.snapshot();
  const reads = planned.tables.map(({ name, scans }) => {
    const source = sources.find((each) => each.name === name) as Source;
    return tableRead(snapshot, source, timesNeeded(source, scans));
  });
  for (const { incomplete } of reads) if (query.requireComplete && incomplete) throw incomplete;

  // A table's current rows depend on columns that the query needn't name, such as its key.
  const isStream = (name: string): boolean =>
    sources.some((each) => each.name === name && !("plan" in each) && !each.table);
  const columnsRead = new Map(
    planned.tables.filter(({ name }) => isStream(name)).map(({ name, columns }) => [name, new Set(columns)]),
  );
  const inSandbox = { ...sandboxTask(task, folder, freshOf), columnsRead };
  const tables: Relation[] = [];
  // They take turns, since a task's session runs one statement at a time.
  for (const read of reads) tables.push(await read.rows(inSandbox));
  await sandbox.run(tables, query.limit);
  const schemas = reads.map(({ source }) => queryColumns(source));
  const result = await typedResult(task.sql, parquet([resultPath(folder)]), planned.columns, schemas);
  return { ...result, incomplete: incompleteRanges(reads) };
}

function tableOf(source: Source): SqlTable {
  return { schema: "plan" in source ? "jobs" : "streams", name: source.name, columns: queryColumns(source) };
}
