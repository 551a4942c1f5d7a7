import { limits } from "../../../base/limits.ts";
import { intersect, type Ranges, subtract, union } from "../../../base/time/ranges.ts";
import type { Coverage, SavedRows } from "../../../catalog/entries.ts";
import type { Changes } from "../../../sql/changes.ts";
import { withSign } from "../../../sql/changes.ts";
import type { Session } from "../../../sql/session.ts";
import { during, ident, inRanges, parquet, quote, type Relation } from "../../../sql/text.ts";
import type { ReadTask, WriteTask } from "../../../storage/tasks/task.ts";
import type { Step } from "../../step.ts";
import { changedTimes, type Evaluation } from "./evaluation.ts";

type Piece = SavedRows["pieces"][number];

/**
 * Rows that a step keeps between refreshes, so that new records cost only themselves: a join's waiting
 * records, or an aggregate's parts. It is a cache in DuckDB, which spills to disk. Each range of it knows
 * exactly which records it reflects, so whatever is missing or out of step is rebuilt on demand.
 */
export class StateTable {
  readonly #table: Relation;
  /** The step whose changes make these rows change. */
  readonly #source: Step;
  #pieces: readonly Piece[] = [];
  #used: { recent: Ranges; earlier: Ranges; since: number } = { recent: [], earlier: [], since: -Infinity };
  #rows: number | undefined;
  #deleted = 0;

  #saved: SavedRows | undefined;

  constructor(table: Relation, source: Step, saved?: SavedRows) {
    this.#table = table;
    this.#source = source;
    this.#saved = saved;
  }

  /** The rows at some times as of a coverage. `load` computes those that aren't held. */
  async rowsAt(
    evaluation: Evaluation,
    times: Ranges,
    at: Coverage,
    load: (times: Ranges) => Promise<Relation>,
  ): Promise<Relation> {
    const { sql } = evaluation.task;
    await this.#restore(evaluation.task);
    const cold = subtract(times, this.#validAt(evaluation, at));
    if (cold.length > 0 || this.#rows === undefined) {
      this.#label(cold, undefined);
      const rows = await load(cold);
      if (this.#rows === undefined) {
        this.#rows = await this.#count(sql, `CREATE OR REPLACE TABLE ${this.#table} AS FROM ${rows}`);
      } else {
        await this.#delete(sql, inRanges("_time", cold));
        await this.#insert(sql, rows);
      }
      this.#label(cold, at);
    }
    return during(this.#table, times);
  }

  /** Brings the rows at some times from one coverage to the evaluation's. `changes` are all that lie between. */
  async advance(evaluation: Evaluation, times: Ranges, from: Coverage, changes: Changes | undefined): Promise<void> {
    const { sql } = evaluation.task;
    await this.#restore(evaluation.task);
    const warm = intersect(times, this.#validAt(evaluation, from));
    // Unlabelled while it changes, so that a failure here leaves nothing that looks valid.
    this.#label(times, undefined);
    if (changes && this.#rows !== undefined) {
      if (changes.mayRetract)
        await this.#delete(
          sql,
          `${inRanges("_time", times)} AND _id IN (SELECT _id FROM ${withSign(changes.rows, -1)})`,
        );
      await this.#insert(sql, withSign(changes.rows, 1));
    }
    this.#label(union(warm, this.#validAt(evaluation, evaluation.coverage)), evaluation.coverage);
    await this.#evict(evaluation, times);
  }

  /** Writes the rows to the store. Undefined if none have been held. */
  async save(task: WriteTask, folder: string): Promise<Omit<SavedRows, "path"> | undefined> {
    if (this.#rows === undefined) return undefined;
    const described = await task.sql.rows(`DESCRIBE ${this.#table}`);
    const types = Object.fromEntries(described.map(([name, type]) => [String(name), String(type)]));
    // Parquet would hold an integer sum as a double.
    const columns = Object.entries(types).map(
      ([name, type]) => `${ident(name)}${type === "HUGEINT" ? "::VARCHAR" : ""} AS ${ident(name)}`,
    );
    const path = task.newPath();
    await task.sql.run(`COPY (SELECT ${columns} FROM ${this.#table}) TO ${quote(path)} (FORMAT parquet)`);
    return { types, pieces: this.#pieces, file: await task.storeFile(path, folder) };
  }

  async drop(sql: Session): Promise<void> {
    [this.#pieces, this.#rows] = [[], undefined];
    await sql.run(`DROP TABLE IF EXISTS ${this.#table}`);
  }

  async #restore(task: ReadTask): Promise<void> {
    if (!this.#saved) return;
    const { types, pieces, file } = this.#saved;
    // Tried once: if the file has gone, the rows are rebuilt like any others.
    this.#saved = undefined;
    const columns = Object.entries(types).map(([name, type]) => `${ident(name)}::${type} AS ${ident(name)}`);
    const rows = `SELECT ${columns} FROM ${parquet(await task.localPaths([file]))}`;
    this.#rows = await this.#count(task.sql, `CREATE OR REPLACE TABLE ${this.#table} AS ${rows}`);
    this.#pieces = pieces;
  }

  #validAt(evaluation: Evaluation, at: Coverage): Ranges {
    return union(
      ...this.#pieces.map(({ times, coverage }) =>
        subtract(times, changedTimes(evaluation, this.#source, coverage, at)),
      ),
    );
  }

  #label(times: Ranges, coverage: Coverage | undefined): void {
    const isSame = (piece: Piece): boolean => piece.coverage.stamp === coverage?.stamp;
    const others = this.#pieces.map((piece) => ({ ...piece, times: subtract(piece.times, times) }));
    const labelled = coverage
      ? [{ coverage, times: union(times, ...others.filter(isSame).map((piece) => piece.times)) }]
      : [];
    this.#pieces = [...others.filter((piece) => !isSame(piece)), ...labelled].filter((piece) => piece.times.length > 0);
  }

  /** Keeps only what has been used lately, so that what is held follows the reach and not the history. */
  async #evict({ task }: Evaluation, times: Ranges): Promise<void> {
    const now = task.clock.now();
    const recent = union(this.#used.recent, times);
    const isPeriodOver = now - this.#used.since >= limits.stateIdleMs;
    const kept = union(recent, this.#used.earlier);
    this.#used = isPeriodOver ? { recent: times, earlier: recent, since: now } : { ...this.#used, recent };
    if (this.#rows === undefined) return;
    if (isPeriodOver) {
      this.#pieces = this.#pieces.map((piece) => ({ ...piece, times: intersect(piece.times, kept) }));
      await this.#delete(task.sql, `NOT ${inRanges("_time", union(...this.#pieces.map((piece) => piece.times)))}`);
    }
    if (this.#deleted <= this.#rows + limits.stateDeletedRows) return;
    // DuckDB doesn't give back the room of deleted rows, and scans still pass over them.
    this.#rows = await this.#count(task.sql, `CREATE OR REPLACE TABLE ${this.#table} AS FROM ${this.#table}`);
    this.#deleted = 0;
  }

  async #insert(sql: Session, rows: Relation): Promise<void> {
    const count = await this.#count(sql, `INSERT INTO ${this.#table} BY NAME FROM ${rows}`);
    this.#rows = (this.#rows ?? 0) + count;
  }

  async #delete(sql: Session, condition: string): Promise<void> {
    const count = await this.#count(sql, `DELETE FROM ${this.#table} WHERE ${condition}`);
    this.#rows = (this.#rows ?? 0) - count;
    this.#deleted += count;
  }

  async #count(sql: Session, statement: string): Promise<number> {
    return (await sql.numbers(statement))[0]?.[0] ?? 0;
  }
}
