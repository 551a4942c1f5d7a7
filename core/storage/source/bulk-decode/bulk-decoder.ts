import type { Value } from "../../../base/live/values.ts";
import { originOf, type Schema } from "../../../base/schema/data-type.ts";
import { type ParquetChunk, runsChunk } from "../../parquet/chunks.ts";
import { MessageCursor, MessageReader, outcomeOf, type Part, type StreamShape } from "../live-decode/message-reader.ts";
import { type Blobs, lengthBytes, type MessageGroup } from "../spool/message-group.ts";
import { outcomes } from "./decoded-file.ts";
import { wantedBy } from "./layout.ts";
import { LayoutReaders } from "./layout-readers.ts";
import { type GroupPlans, PlannedValues } from "./planned-values.ts";
import { type StagedColumn, stagedColumn } from "./staged-column.ts";

/** After this many doubtful messages in a row, the rest of the group is left to SQL unread. */
const doubtsInARowMax = 1000;

/**
 * Decodes a group of messages into Parquet's columns, by the live decoder's rules. A message whose layout it knows is read by
 * code made for that layout, and any other by the live decoder itself. One that either of those doesn't accept is left for
 * SQL, which has the words for every reject.
 */
export class BulkDecoder {
  readonly #columns: readonly StagedColumn[];
  readonly #timeColumn: StagedColumn | undefined;
  readonly #whole: MessageReader;
  readonly #layouts: LayoutReaders | undefined;
  /** For the columns that come from a message's key, headers or time, if there are any. */
  readonly #besideValue: { readonly reader: MessageReader; readonly columns: readonly StagedColumn[] } | undefined;

  constructor(shape: StreamShape) {
    // A table's own columns come first, in their declared order.
    const declared = shape.table?.columns ?? shape.columns;
    const columns = Object.entries({ ...shape.columns, ...declared }).map(([name, type]) => {
      const origin = originOf(name, type);
      return stagedColumn(type, origin.part === "value" ? (origin.path.at(-1) ?? "") : "");
    });
    this.#columns = columns;
    // Not every time of a database's changes shows progress, so those are left for SQL to measure.
    this.#timeColumn = shape.table?.isCaptured ? undefined : columns[Object.keys(declared).indexOf(shape.time)];
    this.#whole = new MessageReader(shape);
    const wanted = wantedBy(declared);
    this.#layouts = wanted && new LayoutReaders(wanted, columns);
    const others: Schema = Object.fromEntries(
      Object.entries(declared).filter(([name, type]) => originOf(name, type).part !== "value"),
    );
    const otherColumns = Object.keys(declared).flatMap((name, slot) =>
      Object.hasOwn(others, name) ? (columns[slot] ?? []) : [],
    );
    this.#besideValue =
      otherColumns.length > 0
        ? { reader: new MessageReader({ columns: others, time: shape.time }), columns: otherColumns }
        : undefined;
  }

  /**
   * Gives the chunks of the stream's columns and then of `_outcome`. They last until the next call. A stream with a format has
   * `plans`.
   */
  decode(group: MessageGroup, plans?: GroupPlans): { chunks: ParquetChunk[]; doubtful: number } {
    const { rows, keys, values, headers, loggedAt } = group;
    for (const column of this.#columns) column.begin(rows);
    const message = new MessageCursor();
    message.key.moveInto(keys.bytes);
    message.value.moveInto(values.bytes);
    message.headers.moveInto(headers.bytes);
    const planned = plans && new PlannedValues(plans, message.value.bytes, this.#columns);
    const runs: { readonly value: number; rows: number }[] = [];
    let run = { value: -1, rows: 0 };
    for (let row = 0; row < rows; row++) {
      advance(message.key, keys, row);
      advance(message.value, values, row);
      advance(message.headers, headers, row);
      message.loggedAt = loggedAt[row] as number;
      const hasGivenUp = run.value === outcomes.doubtful && run.rows >= doubtsInARowMax;
      const outcome = hasGivenUp ? outcomes.doubtful : this.#decodeMessage(message, row, planned);
      if (outcome !== run.value) {
        run = { value: outcome, rows: 0 };
        runs.push(run);
      }
      run.rows++;
    }
    return {
      chunks: [...this.#columns.flatMap((column) => column.chunks(rows, message.value.view)), runsChunk(runs, "INT32")],
      doubtful: runs.reduce((sum, { value, rows }) => sum + (value === outcomes.doubtful ? rows : 0), 0),
    };
  }

  /** The event times of the last group's rows, with NaN for a message that gave none. */
  eventTimes(rows: number): Float64Array | undefined {
    return this.#timeColumn?.numbersOf?.(rows);
  }

  #decodeMessage(message: MessageCursor, row: number, planned: PlannedValues | undefined): number {
    if (planned === undefined) return this.#decodeJson(message, row);
    const { value } = message;
    const { start, length } = value;
    // Only the format can read the key of a table's tombstone.
    if (length < 0) return this.#whole.versions ? outcomes.doubtful : outcomes.tombstone;
    const reader = planned.readerOf(message);
    if (reader === undefined) return outcomes.doubtful;
    const { prefix, readPayload } = reader;
    value.moveTo(start + prefix.length, length - prefix.length);
    let outcome: number;
    if (readPayload === undefined) outcome = this.#decodeJson(message, row);
    else outcome = planned.read(readPayload, value, row) ? this.#readBesideValue(message, row) : this.#doubt(row);
    value.moveTo(start, length);
    return outcome;
  }

  #decodeJson(message: MessageCursor, row: number): number {
    try {
      const isJson = message.value.length >= 0 && !message.isTooLarge();
      if (isJson && this.#layouts?.read(message.value, row)) return this.#readBesideValue(message, row);
    } catch (thrown) {
      outcomeOf(thrown);
      return this.#doubt(row);
    }
    const reading = this.#whole.read(message);
    if (reading === "tombstone") return outcomes.tombstone;
    if (typeof reading === "string") return outcomes.doubtful;
    fill(this.#columns, row, reading);
    if (message.value.length >= 0) this.#layouts?.noteMiss(message.value);
    return outcomes.row;
  }

  #readBesideValue(message: MessageCursor, row: number): number {
    const beside = this.#besideValue;
    if (beside === undefined) return outcomes.row;
    const reading = beside.reader.read(message);
    if (typeof reading === "string") return this.#doubt(row);
    fill(beside.columns, row, reading);
    return outcomes.row;
  }

  #doubt(row: number): number {
    for (const column of this.#columns) column.set(row, null);
    return outcomes.doubtful;
  }
}

function fill(columns: readonly StagedColumn[], row: number, values: readonly Value[]): void {
  for (let slot = 0; slot < columns.length; slot++) columns[slot]?.set(row, values[slot] ?? null);
}

/** Moves a part from one row's bytes to the next row's. */
function advance(part: Part, { lengths }: Blobs, row: number): void {
  const length = lengths[row] as number;
  part.moveTo(part.start + Math.max(part.length, 0) + (length < 0 ? 0 : lengthBytes), length);
}
