import { join } from "node:path";
import type { Budget } from "../../base/budget.ts";
import { messageOf } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { parseJsonExactly } from "../../base/schema/values.ts";
import { Database } from "../../sql/database.ts";
import type { Session, SessionPolicy } from "../../sql/session.ts";
import { ident, patternOf, quote, type Relation, sqlType } from "../../sql/text.ts";
import { checkStatement, type TableName } from "./check-statement.ts";
import { explainFailure, explainSyntax, nestedTooDeeply } from "./explain-failure.ts";
import { nodesAt, type TreeNode, valueAt } from "./json-tree.ts";
import { columnOptimizers, columnsIn, markedStandIn } from "./plan-columns.ts";
import { planningOptimizers, scansIn, standIn, type TableScan } from "./plan-scans.ts";
import { type ResultColumn, resultColumns, storedName } from "./result-columns.ts";
import { SqlError, Statement } from "./statement.ts";
import { anyValues } from "./time-conditions.ts";

export interface SandboxOptions {
  /** The only folder that it can read or write. */
  readonly folder: string;
  readonly memoryBytes: number;
  readonly threads: number;
  /** Set for a request over HTTP. */
  readonly budget: Budget | undefined;
}

export interface SqlTable extends TableName {
  readonly columns: Schema;
}

export interface PlannedQuery {
  /** The tables that the query names, each with what it needs at every place where it reads it. That may be none. */
  readonly tables: readonly {
    readonly name: string;
    readonly scans: readonly TableScan["needed"][];
    readonly columns: readonly string[];
  }[];
  readonly columns: readonly ResultColumn[];
}

/** Runs one query of a user's. All that goes in or out is plain data, so that it can be in another process. */
export interface Sandbox {
  /** Checks the query, and works out what it needs of the tables without reading any. */
  plan(text: string, tables: readonly SqlTable[]): Promise<PlannedQuery>;
  /** Writes the answer to `resultPath`, given the rows of each table that `plan` gave, in that order. */
  run(rows: readonly Relation[], limit: number | undefined): Promise<void>;
  close(): Promise<void>;
}

export function resultPath(folder: string): string {
  return join(folder, "result.parquet");
}

/** Each thread holds several copies of a row group until it is whole, and rows may be wide. So each row has this much room. */
const resultRowBytes = 32 * 1024;

interface Planned {
  readonly statement: Statement;
  readonly tables: readonly SqlTable[];
  readonly columns: readonly ResultColumn[];
}

/**
 * A DuckDB for one query. `checkStatement` lets through nothing that reads anything else, and should it miss something,
 * DuckDB has no other session's tables, and refuses every extension and every file outside the folder.
 */
export class DuckDbSandbox implements Sandbox {
  readonly #database: Database;
  readonly #sql: Session;
  readonly #options: SandboxOptions;
  #planned: Planned | undefined;

  private constructor(database: Database, sql: Session, options: SandboxOptions) {
    this.#database = database;
    this.#sql = sql;
    this.#options = options;
  }

  static async open(options: SandboxOptions, run: SessionPolicy["run"], signal?: AbortSignal): Promise<DuckDbSandbox> {
    const { folder, memoryBytes, threads, budget } = options;
    const database = await Database.open({
      memoryBytes,
      threads,
      spillDirectory: join(folder, "spill"),
      ...(budget && { spillBytesMax: budget.diskBytes }),
    });
    const sql = await database.connect(signal, { run, explain: (cause) => new DuckDbFailure(messageOf(cause)) });
    return new DuckDbSandbox(database, sql, options);
  }

  plan(text: string, all: readonly SqlTable[]): Promise<PlannedQuery> {
    return this.#plan(text, all).catch((error: unknown) => {
      // The query's tree is walked by recursion, and DuckDB allows a deeper one than the stack does.
      throw error instanceof RangeError && error.message.includes("call stack") ? nestedTooDeeply() : error;
    });
  }

  async #plan(text: string, all: readonly SqlTable[]): Promise<PlannedQuery> {
    // DuckDB checks a pattern before it expands it, and then each file.
    const folders = [this.#options.folder, patternOf(this.#options.folder)].map(quote);
    // In one transaction, `now()` is the same when files are chosen and when they are read.
    await this.#sql.run(`SET errors_as_json = true; SET allowed_directories = [${folders}];
      SET enable_external_access = false; BEGIN; CREATE SCHEMA streams; CREATE SCHEMA jobs`);
    const statement = new Statement(text);
    const tree = await this.#json(`json_serialize_sql(${quote(statement.sql)}, skip_null := true, skip_empty := true)`);
    if (tree === undefined) throw new SqlError("The query is too long.", "Make it shorter.");
    if (valueAt(tree, "error")) throw explainSyntax(statement, tree, all);
    const tables = checkStatement(statement, tree, all);

    const standIns = tables.map((table, index) => viewsOf(table, standIn(index, table.columns)));
    const empty = await this.#runOver(standIns, statement, (rows) => `FROM ${rows} LIMIT 0`);
    const columns = resultColumns(empty.columnNames(), empty.columnTypes());
    this.#planned = { statement, tables, columns };
    const plan = await this.#planOf(statement, planningOptimizers);
    const scans = plan && scansIn(plan);
    const read = await this.#columnsRead(statement, tables);
    const scansOf = (index: number): TableScan["needed"][] =>
      scans?.filter((scan) => scan.index === index).map(({ needed }) => needed) ?? [anyValues];
    return {
      tables: tables.map(({ name }, index) => ({ name, scans: scansOf(index), columns: read[index] ?? [] })),
      columns,
    };
  }

  async run(rows: readonly Relation[], limit: number | undefined): Promise<void> {
    const { statement, tables, columns } = this.#planned as Planned;
    const views = tables.map((table, index) => viewsOf(table, rows[index] as Relation));
    const stored = columns.map((_, index) => storedName(index));
    const casts = columns.map(({ type }, index) => `${stored[index]}::${sqlType(type)} AS ${stored[index]}`);
    const { folder, memoryBytes, threads } = this.#options;
    const groupRows = Math.ceil(memoryBytes / threads / resultRowBytes);
    const layout = `COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, ROW_GROUP_SIZE ${groupRows}`;
    const copy = (answer: Relation): string =>
      `COPY (SELECT ${casts} FROM ${answer} AS _answer(${stored}) LIMIT ${limit ?? "NULL"})
        TO ${quote(resultPath(folder))} (FORMAT parquet, ${layout})`;
    await this.#runOver([...views, "SET lock_configuration = true"], statement, copy);
  }

  async close(): Promise<void> {
    this.#sql.close();
    this.#database.close();
  }

  /** Runs `setup`, and then a statement around the user's, which is passed as text and so can't reach out of its place. */
  async #runOver(
    setup: readonly string[],
    statement: Statement,
    around: (rows: Relation) => string,
  ): ReturnType<Session["run"]> {
    const ours = (text: string): string => [...setup, around(`query(${quote(text)})`)].join(";");
    // An error's position doesn't say which text it is in. So the user's begins past any position that ours has.
    const indent = Buffer.byteLength(ours(""));
    try {
      return await this.#sql.run(ours(" ".repeat(indent) + statement.sql));
    } catch (error) {
      throw error instanceof DuckDbFailure ? explainFailure(statement, error.message, indent, this.#options) : error;
    }
  }

  async #columnsRead(statement: Statement, tables: readonly SqlTable[]): Promise<string[][]> {
    for (const [index, table] of tables.entries())
      await this.#sql.run(viewsOf(table, markedStandIn(index, table.columns)));
    const plan = await this.#planOf(statement, columnOptimizers);
    const schemas = tables.map(({ columns }) => columns);
    return plan ? columnsIn(plan, schemas) : schemas.map((columns) => Object.keys(columns));
  }

  /** Undefined if DuckDB can't give the plan, and then nothing is ruled out. */
  async #planOf(statement: Statement, optimizers: readonly string[]): Promise<TreeNode | undefined> {
    const [[usual, others] = []] = await this.#sql.rows(`SELECT current_setting('disabled_optimizers'), string_agg(name)
      FROM duckdb_optimizers() WHERE name NOT IN (${optimizers.map(quote)})`);
    await this.#sql.run(`SET disabled_optimizers = ${quote(String(others))}`);
    const tree = await this.#json(`json_serialize_plan(${quote(statement.sql)}, optimize := true, skip_empty := true)`);
    await this.#sql.run(`SET disabled_optimizers = ${quote(String(usual))}`);
    return nodesAt(tree, "plans")[0];
  }

  /** Undefined if it is too large to load, as a plan can be once its constants are folded, or if one isn't valid text. */
  async #json(call: string): Promise<unknown> {
    const [[json] = []] = await this.#sql.rows(
      `SELECT tree FROM (SELECT ${call} AS tree) WHERE strlen(tree) <= ${limits.sqlTreeBytesMax}`,
    );
    if (typeof json !== "string" || json === "") return undefined;
    // DuckDB writes these constants as they are, and JSON has no such numbers.
    return parseJsonExactly(json.replace(/"value":-?(nan|inf\w*)/gi, '"value":null'));
  }
}

/** An error as DuckDB gave it, in JSON. */
class DuckDbFailure extends Error {}

function viewsOf({ schema, name }: SqlTable, rows: Relation): string {
  return `CREATE OR REPLACE VIEW ${schema}.${ident(name)} AS FROM ${rows};
    CREATE OR REPLACE VIEW main.${ident(name)} AS FROM ${schema}.${ident(name)}`;
}
