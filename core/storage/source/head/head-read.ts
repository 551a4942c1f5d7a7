import type { Clock } from "../../../base/clock.ts";
import { limits } from "../../../base/limits.ts";
import type { SignedRow } from "../../../base/live/values.ts";
import { remembered } from "../../../base/remembered.ts";
import type { Offsets, PartitionKey, Span } from "../../../catalog/offsets.ts";
import { offsetsOf } from "../../../catalog/offsets.ts";
import { erasedValuesOf } from "../../../catalog/stream/erased-values.ts";
import { streamIn } from "../../../catalog/stream/read.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import type { RecordWriter } from "../../../ports/log.ts";
import { readSignedRows } from "../../../sql/live-rows.ts";
import type { Session } from "../../../sql/session.ts";
import type { Relation } from "../../../sql/text.ts";
import { liveFilterOf } from "../../erased/live-filter.ts";
import type { TaskContext } from "../../tasks/task-runner.ts";
import { acceptedRows, isAccepted } from "../decode/decode.ts";
import type { Outcome } from "../live-decode/decoder.ts";
import { liveDecoder } from "../live-decode/decoder.ts";
import type { Measured } from "../measure.ts";
import type { HeldMessages } from "./held-messages.ts";
import { PackedMessages } from "./packed-messages.ts";
import { Tally } from "./tally.ts";

/** What decoding the head of a log uses. */
export interface HeadReadContext extends TaskContext {
  readonly clock: Clock;
  readonly heldMessages: HeldMessages;
}

/** Records that the head has read, decoded once for every job and view on their stream. */
export interface Arrival extends Measured {
  readonly stream: string;
  readonly offsets: Offsets;
  readonly records: readonly SignedRow[];
  /** The size of the messages, as a spool counts it. */
  readonly bytes: number;
  /** How many were left out because they have an erased value, and the stamp of the values that decided it. */
  readonly dropped: number;
  readonly filteredAt: number;
}

/** One partition's share of a read. */
interface Part extends Span {
  readonly messages: PackedMessages;
}

/** A spool takes this much less than packed messages do for each one, which has a value and no key. */
const packingBytes = 4;

const decoderFor = remembered(liveDecoder);

/** One read of the head of a stream's partitions, which is small enough to decode in one turn of the event loop. */
export class HeadRead {
  readonly #context: HeadReadContext;
  readonly #stream: StreamSpec;
  readonly #parts: Part[] = [];
  #bytes = 0;

  constructor(context: HeadReadContext, stream: StreamSpec) {
    this.#context = context;
    this.#stream = stream;
  }

  get isEmpty(): boolean {
    return this.#parts.length === 0;
  }

  get isFull(): boolean {
    return this.#bytes >= limits.headReadBytes;
  }

  /** Gives `fill` a writer for one partition's messages from an offset on. It says how far it got. */
  async take(
    lane: PartitionKey,
    from: number,
    fill: (into: RecordWriter) => number | Promise<number>,
  ): Promise<number> {
    const messages = new PackedMessages(limits.headReadBytes - this.#bytes);
    const to = await fill(messages);
    if (to > from) this.#parts.push({ lane, from, to, messages });
    this.#bytes += messages.length;
    return to;
  }

  async decode(signal: AbortSignal): Promise<Arrival> {
    const stream = this.#stream;
    const tally = new Tally(stream, this.#context.clock.now());
    const erased = erasedValuesOf(this.#context.catalog.latest, stream.name);
    const filter = erased && (await liveFilterOf(this.#context, stream, erased, signal));
    for (const part of this.#parts) {
      const writer = decoderFor(stream)();
      part.messages.replay(part, writer);
      const { offsets, outcomes: decoded } = await writer.finish(signal);
      const outcomes = filter ? await filter.apply(part, decoded, signal) : decoded;
      this.#context.heldMessages.add(stream.name, part, part.messages);
      const isSure = !outcomes.includes("doubtful");
      tally.add(part, offsets, isSure ? outcomes : await this.#decodeInSql(part, offsets, outcomes, signal));
    }
    const { accepted, rejected, tombstones, times, spans } = tally.measured();
    const bytes = this.#bytes - packingBytes * (accepted + rejected + tombstones + tally.dropped);
    const offsets = offsetsOf(this.#parts);
    return {
      accepted,
      rejected,
      tombstones,
      times,
      spans,
      stream: stream.name,
      offsets,
      records: tally.records,
      bytes,
      dropped: tally.dropped,
      filteredAt: erased?.stamp ?? 0,
    };
  }

  /** Has the SQL decoder decide the messages that the live one wasn't sure of. */
  #decodeInSql(
    part: Part,
    offsets: readonly number[],
    outcomes: readonly Outcome[],
    signal: AbortSignal,
  ): Promise<Outcome[]> {
    const stream = this.#stream;
    const entry = streamIn(this.#context.catalog.latest, stream.name);
    const span = {
      lane: part.lane,
      from: offsets[outcomes.indexOf("doubtful")] ?? 0,
      to: (offsets[outcomes.lastIndexOf("doubtful")] ?? 0) + 1,
    };
    return this.#context.tasks.quick().run(signal, async (task) => {
      const { table } = await task.freshOf(stream).load(task, entry, offsetsOf([span]));
      const rows = `(SELECT *, 0 AS _time, _offset::VARCHAR AS _id FROM ${acceptedRows(stream, table)})`;
      const accepted = await readSignedRows(task.sql, stream.columns, rows, "1");
      const byOffset = new Map(accepted.map(({ id, values }) => [Number(id), values]));
      const others = task.erasedOf(stream) && (await outcomesBesideRecords(task.sql, table));
      const outcomeAt = (offset: number): Outcome =>
        byOffset.get(offset) ?? (others ? (others.get(offset) ?? "erased") : "rejected");
      return outcomes.map((outcome, at) => (outcome === "doubtful" ? outcomeAt(offsets[at] ?? 0) : outcome));
    });
  }
}

/** A decoded table's rejects and tombstones, by offset. A message that it lacks altogether had an erased value. */
async function outcomesBesideRecords(sql: Session, table: Relation): Promise<Map<number, Outcome>> {
  const rows = await sql.rows(`SELECT _offset, _dead FROM ${table} WHERE NOT (${isAccepted})`);
  return new Map(rows.map(([offset, isDead]) => [Number(offset), isDead ? "tombstone" : "rejected"]));
}
