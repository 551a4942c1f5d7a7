import { dataViewOf } from "../../../base/data-view.ts";
import { limits } from "../../../base/limits.ts";
import type { Value } from "../../../base/live/values.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import type { StreamSpec, TableSpec } from "../../../plan/stream-spec.ts";
import { decodeHeaders, type Header } from "../../../ports/headers.ts";
import { Scanner } from "../../../sql/live-decode/scanner.ts";
import { doubt, reject, Verdict } from "../../../sql/live-decode/verdict.ts";
import { type HeaderColumn, headerColumns, type Unpacked, unpackMessage } from "../decode/unpack-message.ts";
import { type RowReader, rowReaderOf } from "./row-reader.ts";
import { VersionReader } from "./version-reader.ts";

/** All that decoding JSON needs to know of a stream. It is plain data, so that another thread can be given it. */
export interface StreamShape {
  readonly columns: Schema;
  readonly time: string;
  readonly table?: Omit<TableSpec, "deleted"> | undefined;
}

export function shapeOf({ columns, time, table }: StreamSpec): StreamShape {
  return { columns, time, table: table && { columns: table.columns, keys: table.keys, isCaptured: table.isCaptured } };
}

/** A stream's values in the order of its columns, or why there are none. "rejected" only where SQL is certain to reject. */
export type Reading = readonly Value[] | "tombstone" | "rejected" | "doubtful";

const noBytes = Buffer.alloc(0);
const noView = dataViewOf(noBytes);

/** Where a message's key, value or headers are. A length of -1 is a null. */
export class Part {
  bytes: Buffer = noBytes;
  view: DataView = noView;
  start = 0;
  length = -1;

  /** Many messages share one buffer, so its views are made once for all of them. */
  moveInto(bytes: Uint8Array): void {
    this.bytes = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    this.view = dataViewOf(bytes);
  }

  moveBeside({ bytes, view }: Part): void {
    this.bytes = bytes;
    this.view = view;
  }

  moveTo(start: number, length: number): void {
    this.start = start;
    this.length = length;
  }

  /** It shares the message's memory. */
  slice(): Buffer | null {
    return this.length < 0 ? null : this.bytes.subarray(this.start, this.start + this.length);
  }
}

/** A message in the buffers that it came in. One of these is moved from each message to the next. */
export class MessageCursor {
  readonly key = new Part();
  readonly value = new Part();
  readonly headers = new Part();
  loggedAt = -1;

  isTooLarge(): boolean {
    const size = this.value.length + Math.max(this.key.length, 0) + Math.max(this.headers.length, 0);
    return this.value.length >= 0 && size > limits.recordBytesMax;
  }
}

const withoutHeaders: Unpacked = { headers: new Map() };

/** Reads a message whose value is JSON, for a tick or for a bulk read. */
export class MessageReader {
  readonly rows: RowReader;
  readonly versions: VersionReader | undefined;
  readonly #wantedHeaders: readonly HeaderColumn[];

  constructor(shape: StreamShape) {
    this.rows = rowReaderOf(shape.table?.columns ?? shape.columns);
    this.versions = shape.table && new VersionReader(shape.time, shape.table);
    this.#wantedHeaders = headerColumns(shape.columns);
  }

  read(message: MessageCursor): Reading {
    const { key, value, headers, loggedAt } = message;
    const { rows, versions } = this;
    try {
      if (value.length < 0) return versions?.removal("tombstone", key.slice(), loggedAt) ?? "tombstone";
      if (message.isTooLarge()) return "rejected";
      const unpacked =
        this.#wantedHeaders.length === 0
          ? withoutHeaders
          : unpackMessage(headersIn(headers.slice()), this.#wantedHeaders);
      if ("reject" in unpacked) reject();
      const scanner = new Scanner(value.bytes, value.start, value.start + value.length, value.view);
      const values = rows.read(scanner, rows.readsKey ? key.slice() : null, unpacked.headers, loggedAt);
      return versions?.write(values) ?? values;
    } catch (thrown) {
      return outcomeOf(thrown);
    }
  }
}

export function outcomeOf(thrown: unknown): Verdict["outcome"] {
  if (thrown instanceof Verdict) return thrown.outcome;
  throw thrown;
}

/** Damaged headers are left for the SQL decoder to report, so that a log never takes the error for one of its own. */
export function headersIn(bytes: Buffer | null): Header[] {
  try {
    return bytes ? decodeHeaders(bytes) : [];
  } catch {
    return doubt();
  }
}
