import { Mutex } from "async-mutex";
import { limits } from "../../base/limits.ts";
import type { StreamEntry } from "../../catalog/entries.ts";
import {
  includesOffsets,
  intersectOffsets,
  isEmpty,
  type Offsets,
  offsetsOf,
  type Span,
  spansOf,
  subtractOffsets,
  unionOffsets,
} from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { offsetsRead } from "../../catalog/stream/coverage.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { TopicState } from "../../ports/log.ts";
import { inOffsets } from "../../sql/offsets-sql.ts";
import { ident, type Relation, unionAll } from "../../sql/text.ts";
import type { ScanTask, SqlTask } from "../tasks/task.ts";
import { decode } from "./decode/decode.ts";
import { fetchSpans } from "./fetch-spans.ts";
import type { HeldMessages } from "./head/held-messages.ts";

/** This process's decoded copy of a stream's unarchived batches, for bulk work. Each is decoded when it is first needed. */
export class FreshRecords {
  readonly #stream: StreamSpec;
  readonly #id: number;
  /** The table that small reads share. */
  readonly #table: Relation;
  readonly #held: HeldMessages | undefined;
  readonly #writes = new Mutex();
  /** Apart from the writes, so that a long fetch holds up no `add`. */
  readonly #fetches = new Mutex();
  readonly #inUse = new Set<{ readonly offsets: Offsets }>();
  /** The offsets that each table serves. No offset is in two. */
  readonly #offsetsIn = new Map<Relation, Offsets>();
  /** The tables that `withTable` has named, for work that has not ended. */
  readonly #promised = new Set<Relation>();
  #tablesNamed = 0;
  /** Whether it has fetched records for itself. Another process may archive those, so we must watch for that. */
  #hasFetched = false;
  /** The stream's list of segments at the last such trim. */
  #trimmedFor: unknown;

  constructor(stream: StreamSpec, id: number, held?: HeldMessages) {
    this.#held = held;
    this.#stream = stream;
    this.#id = id;
    this.#table = ident(`_fresh${id}`);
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
      if ([...this.#offsetsIn.values()].some(isEmpty))
        await this.#writes.runExclusive(() => this.#letGo(task, {})).catch(() => {});
    }
  }

  /** Takes in a table that was decoded with its raw messages. */
  add(task: SqlTask, table: Relation, offsets: Offsets): Promise<void> {
    return this.#writes.runExclusive(async () => {
      const added = subtractOffsets(offsets, this.#loaded());
      if (this.#promised.has(table)) this.#offsetsIn.set(table, added);
      else await this.#copy(task, table, added);
    });
  }

  /**
   * The records at some offsets, decoded with their raw messages, for as long as the task lasts.
   * `gone` are those that this process never had and the log has no more.
   */
  async load(task: ScanTask, entry: StreamEntry, offsets: Offsets): Promise<{ table: Relation; gone: Offsets }> {
    const use = { offsets };
    this.#inUse.add(use);
    task.defer(() => this.#inUse.delete(use));
    const gone = includesOffsets(this.#loaded(), offsets)
      ? {}
      : await this.#fetches.runExclusive(() => this.#fetch(task, entry, offsets));
    const parts = [...this.#offsetsIn].flatMap(([table, served]) => {
      const wanted = intersectOffsets(served, offsets);
      return isEmpty(wanted) ? [] : `(FROM ${table} WHERE ${inOffsets(wanted)})`;
    });
    return { table: parts.length > 0 ? unionAll(parts) : `(FROM ${this.#table} WHERE false)`, gone };
  }

  /** For a process that doesn't archive the stream, and so has to notice that another has. */
  async trimIfArchived(task: SqlTask, snapshot: Snapshot): Promise<void> {
    const segments = snapshot.all("segment", this.#stream.name);
    if (!this.#hasFetched || segments === this.#trimmedFor) return;
    this.#trimmedFor = segments;
    await this.trim(task, snapshot);
  }

  /** Lets go of what has been archived and no task is using. */
  trim(task: SqlTask, snapshot: Snapshot): Promise<void> {
    return this.#writes.runExclusive(async () => {
      const { name } = this.#stream;
      const unarchived = unionOffsets(snapshot.all("read", name).map(({ offsets }) => offsets));
      const unneeded = subtractOffsets(offsetsRead(streamIn(snapshot, name)), unarchived);
      await this.#letGo(task, unneeded);
    });
  }

  async #letGo(task: SqlTask, unneeded: Offsets): Promise<void> {
    for (const table of [...this.#offsetsIn.keys()]) await this.#shrink(task, table, unneeded);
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

  #loaded(): Offsets {
    return unionOffsets([...this.#offsetsIn.values()]);
  }

  /** Loads, from the held messages or the log, whichever of these offsets are missing, and gives those that the log no longer has. */
  async #fetch(task: ScanTask, entry: StreamEntry, offsets: Offsets): Promise<Offsets> {
    const log = await task.logOf(this.#stream);
    this.#hasFetched = true;
    const gone: Span[] = [];
    for (;;) {
      const missing = subtractOffsets(subtractOffsets(offsets, this.#loaded()), offsetsOf(gone));
      if (isEmpty(missing)) return offsetsOf(gone);
      const fetched = await fetchSpans(
        task,
        this.#stream,
        entry,
        spansOf(missing),
        ({ messages, count, spans }) =>
          task.scoped(() =>
            this.withTable(task, count, async (ownTable) => {
              const { table } = await decode(task, this.#stream, messages, true, ownTable);
              await this.add(task, table, offsetsOf(spans));
            }),
          ),
        this.#held,
      );
      this.#held?.drop(this.#stream.name, this.#loaded());
      if (fetched.gone.length === 0) continue;
      const topic = await log.describe(this.#stream.topic);
      gone.push(...fetched.gone.map((span) => droppedPart(span, entry, topic)));
    }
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

/** Retention may have taken only the start of a span, in which case the rest can still be fetched. */
function droppedPart(span: Span, entry: StreamEntry, topic: TopicState | undefined): Span {
  const source = entry.sources.find(({ identity }) => identity === topic?.id);
  const state = topic?.partitions.find(({ partition }) => span.lane === `${source?.id}/${partition}`);
  const startsLater = state && "start" in state && state.start > span.from;
  return startsLater ? { ...span, to: Math.min(span.to, state.start) } : span;
}
