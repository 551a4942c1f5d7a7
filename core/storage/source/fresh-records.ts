import { Mutex } from "async-mutex";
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
import { ident, type Relation } from "../../sql/text.ts";
import type { ScanTask, SqlTask } from "../tasks/task.ts";
import { decode } from "./decode/decode.ts";
import { fetchSpans } from "./fetch-spans.ts";
import type { HeldMessages } from "./head/held-messages.ts";

/** This process's decoded copy of a stream's unarchived batches, for bulk work. Each is decoded when it is first needed. */
export class FreshRecords {
  readonly #stream: StreamSpec;
  readonly #table: Relation;
  readonly #held: HeldMessages | undefined;
  readonly #writes = new Mutex();
  /** Apart from the writes, so that a long fetch holds up no `add`. */
  readonly #fetches = new Mutex();
  readonly #inUse = new Set<{ readonly offsets: Offsets }>();
  #loaded: Offsets = {};
  #created = false;
  /** Whether it has fetched records for itself. Another process may archive those, so we must watch for that. */
  #hasFetched = false;
  /** The stream's list of segments at the last such trim. */
  #trimmedFor: unknown;

  constructor(stream: StreamSpec, id: number, held?: HeldMessages) {
    this.#held = held;
    this.#stream = stream;
    this.#table = ident(`_fresh${id}`);
  }

  /** Takes in a table that was decoded with its raw messages. */
  add(task: SqlTask, table: Relation, offsets: Offsets): Promise<void> {
    return this.#writes.runExclusive(() => this.#insert(task, table, offsets));
  }

  /**
   * The records at some offsets, decoded with their raw messages, for as long as the task lasts.
   * `gone` are those that this process never had and the log has no more.
   */
  async load(task: ScanTask, entry: StreamEntry, offsets: Offsets): Promise<{ table: Relation; gone: Offsets }> {
    const use = { offsets };
    this.#inUse.add(use);
    task.defer(() => this.#inUse.delete(use));
    const gone = includesOffsets(this.#loaded, offsets)
      ? {}
      : await this.#fetches.runExclusive(() => this.#fetch(task, entry, offsets));
    return { table: `(FROM ${this.#table} WHERE ${inOffsets(offsets)})`, gone };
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
      const needed = unionOffsets([...snapshot.all("read", name), ...this.#inUse].map(({ offsets }) => offsets));
      const dropped = subtractOffsets(intersectOffsets(this.#loaded, offsetsRead(streamIn(snapshot, name))), needed);
      if (isEmpty(dropped)) return;
      const kept = subtractOffsets(this.#loaded, dropped);
      const before = this.#loaded;
      this.#loaded = kept;
      // Rebuilt, since DuckDB doesn't give back the memory of deleted rows.
      const rebuild = task.sql.run(
        `CREATE OR REPLACE TABLE ${this.#table} AS FROM ${this.#table} WHERE ${inOffsets(kept)}`,
      );
      await rebuild.catch((error: unknown) => {
        this.#loaded = before;
        throw error;
      });
    });
  }

  /** Loads, from the held messages or the log, whichever of these offsets are missing, and gives those that the log no longer has. */
  async #fetch(task: ScanTask, entry: StreamEntry, offsets: Offsets): Promise<Offsets> {
    const log = await task.logOf(this.#stream);
    this.#hasFetched = true;
    const gone: Span[] = [];
    for (;;) {
      const missing = subtractOffsets(subtractOffsets(offsets, this.#loaded), offsetsOf(gone));
      if (isEmpty(missing)) return offsetsOf(gone);
      const fetched = await fetchSpans(
        task,
        this.#stream,
        entry,
        spansOf(missing),
        ({ messages, spans }) =>
          task.scoped(async () => {
            const { table } = await decode(task, this.#stream, messages, true);
            await this.add(task, table, offsetsOf(spans));
          }),
        this.#held,
      );
      this.#held?.drop(this.#stream.name, this.#loaded);
      if (fetched.gone.length === 0) continue;
      const topic = await log.describe(this.#stream.topic);
      gone.push(...fetched.gone.map((span) => droppedPart(span, entry, topic)));
    }
  }

  async #insert(task: SqlTask, table: Relation, offsets: Offsets): Promise<void> {
    const added = subtractOffsets(offsets, this.#loaded);
    const rows = `FROM ${table} WHERE ${inOffsets(added)}`;
    await task.sql.run(
      this.#created ? `INSERT INTO ${this.#table} ${rows}` : `CREATE OR REPLACE TABLE ${this.#table} AS ${rows}`,
    );
    this.#created = true;
    this.#loaded = unionOffsets([this.#loaded, added]);
  }
}

/** Retention may have taken only the start of a span, in which case the rest can still be fetched. */
function droppedPart(span: Span, entry: StreamEntry, topic: TopicState | undefined): Span {
  const source = entry.sources.find(({ identity }) => identity === topic?.id);
  const state = topic?.partitions.find(({ partition }) => span.lane === `${source?.id}/${partition}`);
  const startsLater = state && "start" in state && state.start > span.from;
  return startsLater ? { ...span, to: Math.min(span.to, state.start) } : span;
}
