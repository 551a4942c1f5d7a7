import { Mutex } from "async-mutex";
import { limits } from "../../base/limits.ts";
import type { Offsets } from "../../catalog/offsets.ts";
import { includesOffsets, intersectOffsets, isEmpty, subtractOffsets, unionOffsets } from "../../catalog/offsets.ts";
import { inOffsets } from "../../sql/offsets-sql.ts";
import { ident, type Relation, unionAll } from "../../sql/text.ts";
import type { SqlTask } from "../tasks/task.ts";

/** The DuckDB tables that hold one stream's decoded records, and the offsets that each of them serves. */
export class FreshTables {
  readonly #id: number;
  /** The table that small reads share. */
  readonly #table: Relation;
  readonly #writes = new Mutex();
  readonly #inUse = new Set<{ readonly offsets: Offsets }>();
  /** No offset is in two tables. */
  readonly #offsetsIn = new Map<Relation, Offsets>();
  /** The tables that `withTable` has named, for work that has not ended. */
  readonly #promised = new Set<Relation>();
  #tablesNamed = 0;
  /** Its tables lack every message with a value that had been erased by this stamp. */
  #filteredAt = Infinity;

  constructor(id: number) {
    this.#id = id;
    this.#table = ident(`_fresh${id}`);
  }

  /** All the offsets that its tables have. */
  get offsets(): Offsets {
    return unionOffsets([...this.#offsetsIn.values()]);
  }

  /**
   * For a large read, `work` is given the name of a table to decode it into. `add` then keeps that table and copies nothing.
   * Otherwise the table is dropped.
   */
  async withTable(
    task: SqlTask,
    messages: number,
    work: (table: Relation | undefined) => Promise<void>,
  ): Promise<void> {
    if (messages <= limits.copiedMessagesMax || this.#offsetsIn.size >= limits.freshTablesMax) return work(undefined);
    const table = ident(`_fresh${this.#id}_${++this.#tablesNamed}`);
    this.#promised.add(table);
    this.#offsetsIn.set(table, {});
    try {
      await work(table);
    } finally {
      this.#promised.delete(table);
      // A task that has been stopped can't run SQL, and leaves its table to the next.
      if ([...this.#offsetsIn.values()].some(isEmpty)) await this.letGo(task, {}).catch(() => {});
    }
  }

  /** Takes in a table that was decoded with its raw messages. */
  add(task: SqlTask, table: Relation, offsets: Offsets, filteredAt: number): Promise<void> {
    return this.#writes.runExclusive(async () => {
      this.#filteredAt = Math.min(this.#filteredAt, filteredAt);
      const added = subtractOffsets(offsets, this.offsets);
      if (this.#promised.has(table)) this.#offsetsIn.set(table, added);
      else await this.#copy(task, table, added);
    });
  }

  /** Has `filter` delete from each table the messages with a value that was erased by a stamp, unless that has been done. */
  async filter(stamp: number, filter: (table: Relation) => Promise<void>): Promise<void> {
    if (this.#filteredAt >= stamp) return;
    await this.#writes.runExclusive(async () => {
      if (this.#filteredAt >= stamp) return;
      for (const [table, served] of [...this.#offsetsIn]) if (!isEmpty(served)) await filter(table);
      this.#filteredAt = stamp;
    });
  }

  /** Keeps some offsets, once it has them, until the function that it gives is called. */
  pin(offsets: Offsets): () => void {
    const use = { offsets };
    this.#inUse.add(use);
    return () => this.#inUse.delete(use);
  }

  /** The records that it has at some offsets. */
  recordsAt(offsets: Offsets): Relation {
    const parts = [...this.#offsetsIn].flatMap(([table, served]) => {
      const wanted = intersectOffsets(served, offsets);
      return isEmpty(wanted) ? [] : `(FROM ${table} WHERE ${inOffsets(wanted)})`;
    });
    return parts.length > 0 ? unionAll(parts) : `(FROM ${this.#table} WHERE false)`;
  }

  /** Lets go of those of some offsets that are not pinned, and of any table that is left with none. */
  letGo(task: SqlTask, unneeded: Offsets): Promise<void> {
    return this.#writes.runExclusive(async () => {
      for (const table of [...this.#offsetsIn.keys()]) await this.#shrink(task, table, unneeded);
    });
  }

  async #shrink(task: SqlTask, table: Relation, unneeded: Offsets): Promise<void> {
    const served = this.#offsetsIn.get(table) ?? {};
    const inUse = unionOffsets([...this.#inUse].map(({ offsets }) => offsets));
    const kept = subtractOffsets(served, subtractOffsets(unneeded, inUse));
    const isShared = table === this.#table;
    if (isShared ? includesOffsets(kept, served) : !isEmpty(kept) || this.#promised.has(table)) return;
    this.#offsetsIn.set(table, kept);
    // The shared table is rebuilt, since DuckDB doesn't give back the memory of deleted rows.
    const rebuild = `CREATE OR REPLACE TABLE ${table} AS FROM ${table} WHERE ${inOffsets(kept)}`;
    await task.sql.run(isShared ? rebuild : `DROP TABLE IF EXISTS ${table}`).catch((error: unknown) => {
      this.#offsetsIn.set(table, served);
      throw error;
    });
    if (!isShared) this.#offsetsIn.delete(table);
  }

  async #copy(task: SqlTask, table: Relation, offsets: Offsets): Promise<void> {
    const served = this.#offsetsIn.get(this.#table);
    const rows = `FROM ${table} WHERE ${inOffsets(offsets)}`;
    await task.sql.run(
      served ? `INSERT INTO ${this.#table} ${rows}` : `CREATE OR REPLACE TABLE ${this.#table} AS ${rows}`,
    );
    this.#offsetsIn.set(this.#table, unionOffsets([served ?? {}, offsets]));
  }
}
