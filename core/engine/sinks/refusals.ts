import type { Change } from "../../ports/sink.ts";
import type { Session, Table } from "../../sql/session.ts";
import type { Relation } from "../../sql/text.ts";

/** A sink's reason may quote the value that it refused, and is kept for every row. */
const reasonLengthMax = 500;

/** Notes which of a table's rows a sink refuses, by their numbers, while it is given them a batch at a time. */
export class Refusals {
  readonly #session: () => Promise<Session>;
  /** The batch that the sink has now, and the number of its first row. */
  #batch: readonly Change<unknown>[] = [];
  #firstRowNumber = 0;
  /**
   * The index in that batch of each change, and of the last change with each id. It is made only once something is
   * refused.
   */
  #indexes: Map<Change<unknown> | string, number> | undefined;
  readonly #unsaved = new Map<number, string>();
  #saved: Relation | undefined;

  /** The session is asked for only once something has been refused. */
  constructor(session: () => Promise<Session>) {
    this.#session = session;
  }

  /** Passes batches on, and keeps track of which one the sink has. */
  async *watch(
    batches: AsyncIterable<readonly Change[]> | Iterable<readonly Change[]>,
  ): AsyncIterable<readonly Change[]> {
    for await (const batch of batches) {
      this.#batch = batch;
      yield batch;
      this.#firstRowNumber += batch.length;
      this.#batch = [];
      this.#indexes = undefined;
      await this.#save();
    }
  }

  /**
   * Notes a refusal, or gives false if the change is not in the present batch. A copy of a change is found by its id.
   */
  add(change: Change<unknown>, reason: string): boolean {
    if (this.#batch.length === 0) return false;
    if (!this.#indexes) {
      this.#indexes = new Map();
      for (const [at, each] of this.#batch.entries()) this.#indexes.set(each, at).set(each.id, at);
    }
    const at = this.#indexes.get(change) ?? this.#indexes.get(change.id);
    if (at === undefined) return false;
    this.#unsaved.set(this.#firstRowNumber + at, String(reason).slice(0, reasonLengthMax));
    return true;
  }

  /** The refused rows that no later change of the same id replaced, each with its `_reason`. Undefined if none. */
  async lastChangesRefused(table: () => Promise<Table>): Promise<Table | undefined> {
    await this.#save();
    if (!this.#saved) return undefined;
    const sql = await this.#session();
    const rows = await table();
    const number = await sql.rowNumber(rows);
    const numbered = `(SELECT *, ${number} AS _place FROM ${rows.name})`;
    const lastPlaces = `(SELECT max(_place) AS _place FROM ${numbered} GROUP BY _id)`;
    const refused = await sql.table(
      `(SELECT * EXCLUDE (_place) FROM ${numbered} JOIN ${this.#saved} USING (_place) SEMI JOIN ${lastPlaces} USING (_place))`,
    );
    return refused.rows > 0 ? refused : undefined;
  }

  async #save(): Promise<void> {
    if (this.#unsaved.size === 0) return;
    const sql = await this.#session();
    this.#saved ??= await sql.create(["_place BIGINT", "_reason VARCHAR"]);
    const rows = [...this.#unsaved].map(([place, reason]) => [BigInt(place), reason]);
    this.#unsaved.clear();
    await sql.append(this.#saved, rows);
  }
}
