import { invalid } from "../../base/errors.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { type Row, rowReader } from "../../base/schema/values.ts";
import { formatInstant } from "../../base/time/instant.ts";
import type { Change } from "../../ports/sink.ts";
import type { Session, Table } from "../../sql/session.ts";
import { names, quote } from "../../sql/text.ts";
import { Refusals } from "./refusals.ts";

/**
 * Gives a delivery's rows to a sink, and learns which it refuses. It then sends a delete for each of those, so that the
 * sink holds no earlier version as if it were current. Last, it calls `keep` with the refused rows, each with its
 * `_reason`. The stream of changes ends only after that, so the sink can't commit before they are kept.
 */
export class Offer<Kept> {
  readonly #sql: Session;
  readonly #columns: Schema;
  readonly #rows: Table;
  readonly #keep: (refused: Table | undefined) => Promise<Kept>;
  readonly #rowRefusals: Refusals;
  readonly #deleteRefusals: Refusals;
  #refused: Table | undefined;
  #deletes: Table | undefined;
  #kept: Promise<Kept> | undefined;

  constructor(sql: Session, columns: Schema, rows: Table, keep: (refused: Table | undefined) => Promise<Kept>) {
    this.#sql = sql;
    this.#columns = columns;
    this.#rows = rows;
    this.#keep = keep;
    this.#rowRefusals = new Refusals(sql);
    this.#deleteRefusals = new Refusals(sql);
  }

  async *changes(): AsyncIterable<readonly Change[]> {
    yield* this.#rowRefusals.watch(this.#batchesOf(this.#rows));
    this.#refused = await this.#rowRefusals.lastChangesRefused(this.#rows);
    if (this.#refused) {
      this.#deletes = await this.#sql.table(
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
    const refused = this.#refused ?? (await this.#rowRefusals.lastChangesRefused(this.#rows));
    const undeleted = this.#deletes && (await this.#deleteRefusals.lastChangesRefused(this.#deletes));
    if (!refused || !undeleted) return refused;
    const note = quote(" It also refused to delete the row, so it may hold an earlier version: ");
    return this.#sql.table(
      `(SELECT _row.* REPLACE (_row._reason || coalesce(${note} || _delete._reason, '') AS _reason)
        FROM ${refused.name} _row LEFT JOIN ${undeleted.name} _delete ON _row._id = _delete._id)`,
    );
  }

  async *#batchesOf(rows: Table): AsyncIterable<Change[]> {
    const read = rowReader(this.#columns);
    const selected = [...names(this.#columns), "_id", "_status", "_deleted", "_time // 1000"];
    for await (const page of this.#sql.pages(rows, selected)) {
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
    for await (const page of this.#sql.pages(rows, ["_id", "_time // 1000"]))
      yield page.map(([id, ms]) => ({ kind: "delete", ...idAndTime(id, ms) }));
  }
}

function idAndTime(id: unknown, ms: unknown): Pick<Change, "id" | "time"> {
  return { id: String(id), time: new Date(formatInstant(Number(ms))) };
}
