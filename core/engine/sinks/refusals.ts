import type { Change } from "../../ports/sink.ts";
import type { Session, Table } from "../../sql/session.ts";
import type { Relation } from "../../sql/text.ts";

/** A sink's reason may quote the value that it refused, and is kept for every row. */
const reasonLengthMax = 500;

/** Notes which of a table's rows a sink refuses, by their numbers, while it is given them a batch at a time. */
export class Refusals {
  readonly #sql: Session;
  /** The batch that the sink has now, and the number of its first row. */
  #batch: readonly Change<unknown>[] = [];
  #first = 0;
  /** Where each change of that batch is, and each id's last. It is made only once something is refused. */
  #places: Map<Change<unknown> | string, number> | undefined;
  readonly #unsaved = new Map<number, string>();
  #saved: Relation | undefined;

  constructor(sql: Session) {
    this.#sql = sql;
  }

  async *watch(batches: AsyncIterable<readonly Change[]>): AsyncIterable<readonly Change[]> {
    for await (const batch of batches) {
      this.#batch = batch;
      yield batch;
      this.#first += batch.length;
      this.#batch = [];
      this.#places = undefined;
      await this.#save();
    }
  }

  /** Gives false if the change is not in the present batch. A copy of one is known by its id. */
  add(change: Change<unknown>, reason: string): boolean {
    if (this.#batch.length === 0) return false;
    if (!this.#places) {
      this.#places = new Map();
      for (const [at, each] of this.#batch.entries()) this.#places.set(each, at).set(each.id, at);
    }
    const at = this.#places.get(change) ?? this.#places.get(change.id);
    if (at === undefined) return false;
    this.#unsaved.set(this.#first + at, String(reason).slice(0, reasonLengthMax));
    return true;
  }

  /** The refused rows that no later change of the same id replaced, each with its `_reason`. Undefined if none. */
  async lastChangesRefused(rows: Table): Promise<Table | undefined> {
    await this.#save();
    if (!this.#saved) return undefined;
    const number = await this.#sql.rowNumber(rows);
    const numbered = `(SELECT *, ${number} AS _place FROM ${rows.name})`;
    const lastPlaces = `(SELECT max(_place) AS _place FROM ${numbered} GROUP BY _id)`;
    const refused = await this.#sql.table(
      `(SELECT * EXCLUDE (_place) FROM ${numbered} JOIN ${this.#saved} USING (_place) SEMI JOIN ${lastPlaces} USING (_place))`,
    );
    return refused.rows > 0 ? refused : undefined;
  }

  async #save(): Promise<void> {
    if (this.#unsaved.size === 0) return;
    this.#saved ??= await this.#sql.create(["_place BIGINT", "_reason VARCHAR"]);
    const rows = [...this.#unsaved].map(([place, reason]) => [BigInt(place), reason]);
    this.#unsaved.clear();
    await this.#sql.append(this.#saved, rows);
  }
}
