import { invalid } from "../../base/errors.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { type Row, rowReader } from "../../base/schema/values.ts";
import type { Change } from "../../ports/sink.ts";
import type { Session, Table } from "../../sql/session.ts";
import { names, quote } from "../../sql/text.ts";
import { dateOf } from "./changes-in-memory.ts";
import { Refusals } from "./refusals.ts";

/** A delivery's changes. While they are in memory and none is refused, neither function is called. */
export interface OfferedRows {
  readonly inMemory: readonly (readonly Change[])[] | undefined;
  session(): Promise<Session>;
  /** The same changes in the same order. Each call gives the same table. */
  table(): Promise<Table>;
}

/**
 * Gives a delivery's rows to a sink, and learns which it refuses. It then sends a delete for each of those, so that the
 * sink holds no earlier version as if it were current. Last, it calls `keep` with the refused rows, each with its
 * `_reason`. The stream of changes ends only after that, so the sink can't commit before they are kept.
 */
export class Offer<Kept> {
  readonly #columns: Schema;
  readonly #rows: OfferedRows;
  readonly #keep: (refused: Table | undefined) => Promise<Kept>;
  readonly #rowRefusals: Refusals;
  readonly #deleteRefusals: Refusals;
  #refused: Table | undefined;
  #deletes: Table | undefined;
  #kept: Promise<Kept> | undefined;

  constructor(columns: Schema, rows: OfferedRows, keep: (refused: Table | undefined) => Promise<Kept>) {
    this.#columns = columns;
    this.#rows = rows;
    this.#keep = keep;
    this.#rowRefusals = new Refusals(rows.session);
    this.#deleteRefusals = new Refusals(rows.session);
  }

  async *changes(): AsyncIterable<readonly Change[]> {
    yield* this.#rowRefusals.watch(this.#rows.inMemory ?? this.#batchesInSql());
    this.#refused = await this.#rowRefusals.lastChangesRefused(this.#rows.table);
    if (this.#refused) {
      const sql = await this.#rows.session();
      this.#deletes = await sql.table(
        `(SELECT _id, _time, true AS _deleted FROM ${this.#refused.name} WHERE NOT _deleted ORDER BY _time, _id)`,
      );
      yield* this.#deleteRefusals.watch(this.#deletesOf(this.#deletes));
    }
    await this.end();
  }

  refuse(change: Change<unknown>, reason: string): void {
    if (this.#rowRefusals.add(change, reason) || this.#deleteRefusals.add(change, reason)) return;
    throw invalid(
      `It refused a change that is not in the batch that it was last given: ${reason}`,
      'Call "refuse" for the changes of each batch before asking for the next.',
    );
  }

  /** What `keep` gave. If the sink stopped before the end of the changes, `keep` is called now. */
  end(): Promise<Kept> {
    this.#kept ??= this.#refusedWithReasons().then(this.#keep);
    return this.#kept;
  }

  async #refusedWithReasons(): Promise<Table | undefined> {
    const refused = this.#refused ?? (await this.#rowRefusals.lastChangesRefused(this.#rows.table));
    const deletes = this.#deletes;
    const undeleted = deletes && (await this.#deleteRefusals.lastChangesRefused(async () => deletes));
    if (!refused || !undeleted) return refused;
    const note = quote(" It also refused to delete the row, so it may hold an earlier version: ");
    const sql = await this.#rows.session();
    return sql.table(
      `(SELECT _row.* REPLACE (_row._reason || coalesce(${note} || _delete._reason, '') AS _reason)
        FROM ${refused.name} _row LEFT JOIN ${undeleted.name} _delete ON _row._id = _delete._id)`,
    );
  }

  async *#batchesInSql(): AsyncIterable<Change[]> {
    const sql = await this.#rows.session();
    const read = rowReader(this.#columns);
    const selected = [...names(this.#columns), "_id", "_status", "_deleted", "_time // 1000"];
    for await (const page of sql.pages(await this.#rows.table(), selected)) {
      yield page.map((values): Change => {
        const [id, status, deleted, ms] = values.slice(-4);
        const identity = idAndTime(id, ms);
        if (deleted) return { kind: "delete", ...identity };
        return {
          kind: "upsert",
          ...identity,
          row: Object.assign(read(values), { _id: id, _status: status }) as Row & { _id: string; _status: never },
        };
      });
    }
  }

  async *#deletesOf(rows: Table): AsyncIterable<Change[]> {
    const sql = await this.#rows.session();
    for await (const page of sql.pages(rows, ["_id", "_time // 1000"]))
      yield page.map(([id, ms]) => ({ kind: "delete", ...idAndTime(id, ms) }));
  }
}

function idAndTime(id: unknown, ms: unknown): Pick<Change, "id" | "time"> {
  return { id: String(id), time: dateOf(Number(ms)) };
}
