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

/** Some times of the table, and exactly which records its rows there include. */
type Piece = SavedRows["pieces"][number];

/** The times that refreshes have used in the current period of `limits.stateIdleMs`, and in the one before. */
interface Usage {
  readonly current: Ranges;
  readonly previous: Ranges;
  readonly periodStart: number;
}

/**
 * Rows that a step keeps between refreshes, so that it needn't read old records to take in new ones: a join's waiting
 * records, or an aggregate's partial aggregates. It is a cache in DuckDB, which spills to disk. Each range of it notes
 * exactly which records it includes, so whatever is missing or out of date is rebuilt on demand.
 */
export class StateTable {
  readonly #table: Relation;
  /** The step whose changes make these rows change. */
  readonly #source: Step;
  /** Rows at times that are in no piece are invalid, and are replaced before they are read. */
  #pieces: readonly Piece[] = [];
  #usage: Usage = { current: [], previous: [], periodStart: -Infinity };
  /** Undefined while the table doesn't exist. */
  #rowCount: number | undefined;
  #deletedCount = 0;
  /** Rows that `save` once wrote, until the first use loads them. */
  #saved: SavedRows | undefined;

  constructor(table: Relation, source: Step, saved?: SavedRows) {
    this.#table = table;
    this.#source = source;
    this.#saved = saved;
  }

  /** The rows at some times as of a coverage. `load` computes those that are missing or out of date. */
  async rowsAt(
    evaluation: Evaluation,
    times: Ranges,
    at: Coverage,
    load: (times: Ranges) => Promise<Relation>,
  ): Promise<Relation> {
    const { sql } = evaluation.task;
    await this.#restore(evaluation.task);
    const missing = subtract(times, this.#validAt(evaluation, at));
    if (missing.length > 0 || this.#rowCount === undefined) {
      this.#invalidate(missing);
      await this.#replaceRows(sql, missing, await load(missing));
      this.#markValid(missing, at);
    }
    return during(this.#table, times);
  }

  /** Brings the rows at some times from one coverage to the evaluation's. `changes` are all that lie between. */
  async advance(evaluation: Evaluation, times: Ranges, from: Coverage, changes: Changes | undefined): Promise<void> {
    const { sql } = evaluation.task;
    await this.#restore(evaluation.task);
    const validBefore = intersect(times, this.#validAt(evaluation, from));
    // The times are invalid while their rows change, so that a failure here leaves nothing that looks valid.
    this.#invalidate(times);
    if (changes && this.#rowCount !== undefined) await this.#applyChanges(sql, times, changes);
    this.#markValid(union(validBefore, this.#validAt(evaluation, evaluation.coverage)), evaluation.coverage);

    const toKeep = this.#noteUse(times, evaluation.task.clock.now());
    if (this.#rowCount === undefined) return;
    if (toKeep) await this.#evictAllBut(sql, toKeep);
    if (this.#deletedCount > this.#rowCount + limits.stateDeletedRows) await this.#compact(sql);
  }

  /** Writes the rows to the store. Undefined if the table doesn't exist. */
  async save(task: WriteTask, folder: string): Promise<Omit<SavedRows, "path"> | undefined> {
    if (this.#rowCount === undefined) return undefined;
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
    this.#pieces = [];
    this.#rowCount = undefined;
    await sql.run(`DROP TABLE IF EXISTS ${this.#table}`);
  }

  async #restore(task: ReadTask): Promise<void> {
    if (!this.#saved) return;
    const { types, pieces, file } = this.#saved;
    // Tried once: if the file has gone, the rows are rebuilt like any others.
    this.#saved = undefined;
    const columns = Object.entries(types).map(([name, type]) => `${ident(name)}::${type} AS ${ident(name)}`);
    const rows = `SELECT ${columns} FROM ${parquet(await task.localPaths([file]))}`;
    this.#rowCount = await this.#execute(task.sql, `CREATE OR REPLACE TABLE ${this.#table} AS ${rows}`);
    this.#pieces = pieces;
  }

  /** The times whose rows are right for a coverage, because no record that affects them differs from their own. */
  #validAt(evaluation: Evaluation, at: Coverage): Ranges {
    return union(
      ...this.#pieces.map(({ times, coverage }) =>
        subtract(times, changedTimes(evaluation, this.#source, coverage, at)),
      ),
    );
  }

  #invalidate(times: Ranges): void {
    this.#pieces = this.#pieces
      .map((piece) => ({ ...piece, times: subtract(piece.times, times) }))
      .filter((piece) => piece.times.length > 0);
  }

  /** Notes that the rows at some times include exactly a coverage's records. Each coverage has one piece. */
  #markValid(times: Ranges, coverage: Coverage): void {
    this.#invalidate(times);
    const isSame = (piece: Piece): boolean => piece.coverage.stamp === coverage.stamp;
    const merged = union(times, ...this.#pieces.filter(isSame).map((piece) => piece.times));
    const others = this.#pieces.filter((piece) => !isSame(piece));
    this.#pieces = merged.length > 0 ? [...others, { coverage, times: merged }] : others;
  }

  /** Notes that a refresh used some times. If that ends a period, it gives the times used in the last two. */
  #noteUse(times: Ranges, now: number): Ranges | undefined {
    const { previous, periodStart } = this.#usage;
    const current = union(this.#usage.current, times);
    if (now - periodStart < limits.stateIdleMs) {
      this.#usage = { current, previous, periodStart };
      return undefined;
    }
    this.#usage = { current: times, previous: current, periodStart: now };
    return union(current, previous);
  }

  /** Eviction keeps the table's size in proportion to the step's reach, and not to the stream's history. */
  async #evictAllBut(sql: Session, times: Ranges): Promise<void> {
    this.#pieces = this.#pieces.map((piece) => ({ ...piece, times: intersect(piece.times, times) }));
    await this.#delete(sql, `NOT ${inRanges("_time", union(...this.#pieces.map((piece) => piece.times)))}`);
  }

  /** Copies the table, since DuckDB doesn't give back the room of deleted rows, and scans still pass over them. */
  async #compact(sql: Session): Promise<void> {
    this.#rowCount = await this.#execute(sql, `CREATE OR REPLACE TABLE ${this.#table} AS FROM ${this.#table}`);
    this.#deletedCount = 0;
  }

  async #replaceRows(sql: Session, times: Ranges, rows: Relation): Promise<void> {
    if (this.#rowCount === undefined) {
      this.#rowCount = await this.#execute(sql, `CREATE OR REPLACE TABLE ${this.#table} AS FROM ${rows}`);
    } else {
      await this.#delete(sql, inRanges("_time", times));
      await this.#insert(sql, rows);
    }
  }

  async #applyChanges(sql: Session, times: Ranges, changes: Changes): Promise<void> {
    if (changes.mayRetract) {
      const retractedIds = `SELECT _id FROM ${withSign(changes.rows, -1)}`;
      await this.#delete(sql, `${inRanges("_time", times)} AND _id IN (${retractedIds})`);
    }
    await this.#insert(sql, withSign(changes.rows, 1));
  }

  async #insert(sql: Session, rows: Relation): Promise<void> {
    const count = await this.#execute(sql, `INSERT INTO ${this.#table} BY NAME FROM ${rows}`);
    this.#rowCount = (this.#rowCount ?? 0) + count;
  }

  async #delete(sql: Session, condition: string): Promise<void> {
    const count = await this.#execute(sql, `DELETE FROM ${this.#table} WHERE ${condition}`);
    this.#rowCount = (this.#rowCount ?? 0) - count;
    this.#deletedCount += count;
  }

  /** Runs a statement, and gives the number of rows that it wrote or deleted. */
  async #execute(sql: Session, statement: string): Promise<number> {
    return (await sql.numbers(statement))[0]?.[0] ?? 0;
  }
}
