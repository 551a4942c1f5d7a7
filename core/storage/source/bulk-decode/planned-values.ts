import type { Value } from "../../../base/live/values.ts";
import type { DataType } from "../../../base/schema/data-type.ts";
import type { CompilePlan, PayloadReader, RowOutput, ValuePlan } from "../../../ports/bulk-format.ts";
import { plainRowHeader } from "../../../ports/format.ts";
import { takesNull, valueReader } from "../../../sql/live-decode/readers.ts";
import { Scanner } from "../../../sql/live-decode/scanner.ts";
import { type MessageCursor, outcomeOf, type Part } from "../live-decode/message-reader.ts";
import { hasPrefix, mentions } from "./find-bytes.ts";
import type { StagedColumn } from "./staged-column.ts";

export interface GroupPlans {
  readonly plans: readonly ValuePlan[];
  readonly compile: CompilePlan;
}

interface PlanReader {
  readonly prefix: Uint8Array;
  /** Undefined if the payload is JSON. */
  readonly readPayload: PayloadReader | undefined;
  readonly unlessHeaders: readonly Uint8Array[];
  readonly unlessKeyStarts: readonly number[];
}

/** Reads the values of one group into its columns, by a format's plans. */
export class PlannedValues implements RowOutput {
  readonly values: Value[];
  readonly #columns: readonly StagedColumn[];
  readonly #readers: readonly PlanReader[];
  #row = 0;

  constructor({ plans, compile }: GroupPlans, messages: Buffer, columns: readonly StagedColumn[]) {
    this.values = columns.map(() => null);
    this.#columns = columns;
    this.#readers = plans.map(({ prefix, payload, unlessHeaders, unlessKeyStarts }) => ({
      prefix,
      readPayload: payload === "json" ? undefined : compile(payload, messages, this),
      unlessHeaders: [...unlessHeaders, plainRowHeader[0]].map((name) => Buffer.from(name)),
      unlessKeyStarts,
    }));
  }

  /** Undefined if no plan is for the message, which must have a value. */
  readerOf(message: MessageCursor): PlanReader | undefined {
    const { key, value, headers } = message;
    for (const reader of this.#readers) {
      if (value.length < reader.prefix.length || !hasPrefix(value.bytes, value.start, reader.prefix)) continue;
      if (key.length > 0 && reader.unlessKeyStarts.includes(key.bytes[key.start] as number)) return undefined;
      if (
        headers.length > 0 &&
        mentions(headers.bytes, headers.start, headers.start + headers.length, reader.unlessHeaders)
      )
        return undefined;
      return message.isTooLarge() ? undefined : reader;
    }
    return undefined;
  }

  /** Says whether it is sure of the row. If not, it may have filled some of it. */
  read(readPayload: PayloadReader, { start, length }: Part, row: number): boolean {
    const { values } = this;
    this.#row = row;
    const isSure = readPayload(start, start + length);
    for (let slot = 0; slot < values.length; slot++) {
      const value = values[slot] as Value;
      if (value === null) continue;
      this.#columns[slot]?.set(row, value);
      values[slot] = null;
    }
    return isSure;
  }

  setText(slot: number, start: number, length: number): void {
    this.#columns[slot]?.setText?.(this.#row, start, length);
  }

  jsonReader(type: DataType): (json: string) => Value | undefined {
    const read = valueReader(type, "");
    return (json) => {
      const scanner = scannerOf(json);
      try {
        const value = read(scanner);
        // Whether SQL takes a fraction as an exact number depends on the rest of the message's JSON.
        return scanner.exactFields || (value === null && !takesNull(type)) ? undefined : value;
      } catch (thrown) {
        outcomeOf(thrown);
        return undefined;
      }
    };
  }
}

/** Most values are short, and share this one. */
const shortScanner = new Scanner(Buffer.alloc(1024));
const bytesPerUnitMax = 3;

function scannerOf(json: string): Scanner {
  if (json.length * bytesPerUnitMax > shortScanner.bytes.length) return new Scanner(Buffer.from(json));
  shortScanner.moveTo(0, shortScanner.bytes.write(json));
  return shortScanner;
}
