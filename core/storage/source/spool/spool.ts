import { closeSync, constants, openSync, writevSync } from "node:fs";
import { BufferPool } from "../../../base/buffer-pool.ts";
import { ContinuumError, messageOf } from "../../../base/errors.ts";
import type { RecordWriter } from "../../../ports/log.ts";
import { wideMessageBytes } from "../../memory-budget.ts";
import { type ParquetColumn, ParquetParts, type ParquetRowGroup } from "../../parquet/parquet-parts.ts";
import { PlainColumn } from "../../parquet/plain-column.ts";
import { BlobColumn } from "./blob-column.ts";

/** DuckDB gives each row group to one thread, so a large spool needs several. */
const groupRowsMax = 61_440;
const groupBytesMax = 8 * 1024 * 1024;
const firstCapacity = 256;
/** A row's piece, offset and time. */
const fixedBytesPerRow = 4 + 8 + 8;

const columns: readonly ParquetColumn[] = [
  { name: "piece", type: "INT32", repetition: "required" },
  { name: "offset", type: "INT64", repetition: "required" },
  { name: "logged_at", type: "INT64", repetition: "required" },
  { name: "key", type: "BYTE_ARRAY", repetition: "optional" },
  { name: "value", type: "BYTE_ARRAY", repetition: "optional" },
  { name: "headers", type: "BYTE_ARRAY", repetition: "optional" },
];

/** What memory allows a spool to hold. It takes the record that reaches any of these, and no more. */
export interface SpoolRoom {
  readonly bytes: number;
  readonly wideBytes: number;
  readonly records: number;
}

const spareGroups = new BufferPool(() => new RowGroup());

/**
 * Carries records' bytes from a log to DuckDB as a Parquet file, with no object for each record. Each row group is
 * written as it fills and its buffers are used again, by the next spool too.
 */
export class Spool implements RecordWriter {
  /** Written with each record that is added, so that one file can hold the reads of several spans. */
  piece = 0;
  /** The offset of the first record for which there was no room. No later one was taken. */
  refusedFrom: number | undefined;
  private readonly bytesMax: number;
  private readonly room: SpoolRoom;
  private wideBytes = 0;
  private isOutOfRoom = false;
  private readonly file: string;
  private readonly parts = new ParquetParts(columns);
  private failure: unknown;
  private sealedRows = 0;
  private sealedBytes = 0;
  private group = spareGroups.take();
  private source: Uint8Array = new Uint8Array(0);
  private sourceView: DataView = new DataView(this.source.buffer);

  /** The file must not exist. */
  constructor(
    file: string,
    bytesMax: number,
    room: SpoolRoom = { bytes: Infinity, wideBytes: Infinity, records: Infinity },
  ) {
    this.file = file;
    this.bytesMax = bytesMax;
    this.room = room;
  }

  get count(): number {
    return this.sealedRows + this.group.rows;
  }

  /** The size of the columns: 20 bytes for each record, and each field that isn't null with 4 more. */
  get bytes(): number {
    return this.sealedBytes + this.group.bytes;
  }

  /** A full spool still takes records while it has room, since a log stops only between batches. */
  get full(): boolean {
    return this.bytes >= this.bytesMax || this.isOutOfRoom || this.failure !== undefined;
  }

  add(
    offset: number,
    loggedAt: number,
    bytes: Uint8Array,
    keyStart: number,
    keyLength: number,
    valueStart: number,
    valueLength: number,
    headersStart: number,
    headersLength: number,
  ): void {
    if (this.isOutOfRoom) {
      this.refusedFrom ??= offset;
      return;
    }
    if (bytes !== this.source) {
      this.source = bytes;
      this.sourceView = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    }
    if (this.group.rows === groupRowsMax || this.group.bytes >= groupBytesMax) this.seal();
    const { group, sourceView, room } = this;
    const row = group.rows++;
    group.piece.addInt32(this.piece);
    group.offset.addInt64(offset);
    group.loggedAt.addInt64(loggedAt);
    if (keyLength >= 0) group.key.addBlob(row, bytes, sourceView, keyStart, keyLength);
    if (valueLength >= 0) group.value.addBlob(row, bytes, sourceView, valueStart, valueLength);
    if (headersLength > 0) group.headers.addBlob(row, bytes, sourceView, headersStart, headersLength);
    const length = keyLength + valueLength + headersLength;
    if (length >= wideMessageBytes) this.wideBytes += length;
    this.isOutOfRoom = this.bytes >= room.bytes || this.wideBytes >= room.wideBytes || this.count >= room.records;
  }

  /** Ends the file. It is scratch, so it is not synced. */
  finish(): void {
    if (this.group.rows > 0) this.seal();
    this.append(this.parts.end());
    spareGroups.give(this.group);
    this.group = new RowGroup();
    if (this.failure === undefined) return;
    throw new ContinuumError("unavailable", {
      problem: `Records could not be written to ${this.file}: ${messageOf(this.failure)}.`,
      remedy: "Check that the folder can be written and that its disk has room.",
      cause: this.failure,
    });
  }

  private seal(): void {
    this.append(this.parts.group(this.group.encoded()));
    this.sealedRows += this.group.rows;
    this.sealedBytes += this.group.bytes;
    this.group.clear();
  }

  /** A failure waits for `finish`, so that a log never takes it for one of its own. */
  private append(parts: readonly Uint8Array[]): void {
    try {
      if (this.failure === undefined) appendParts(this.file, parts, this.sealedRows === 0);
    } catch (error) {
      this.failure = error;
    }
  }
}

class RowGroup {
  rows = 0;
  readonly piece = new PlainColumn(firstCapacity);
  readonly offset = new PlainColumn(firstCapacity);
  readonly loggedAt = new PlainColumn(firstCapacity);
  readonly key = new BlobColumn(firstCapacity);
  readonly value = new BlobColumn(firstCapacity);
  readonly headers = new BlobColumn(firstCapacity);

  clear(): void {
    this.rows = 0;
    for (const column of [this.piece, this.offset, this.loggedAt, this.key, this.value, this.headers]) column.clear();
  }

  get bytes(): number {
    return this.rows * fixedBytesPerRow + this.key.length + this.value.length + this.headers.length;
  }

  encoded(): ParquetRowGroup {
    const { rows } = this;
    const required = [this.piece, this.offset, this.loggedAt].map((column) => [column.values()]);
    const optional = [this.key, this.value, this.headers].map((column) => column.page(rows));
    return { rows, chunks: [...required, ...optional].map((parts) => ({ pages: [{ count: rows, parts }] })) };
  }
}

function appendParts(file: string, parts: readonly Uint8Array[], isFirst: boolean): void {
  // Only the first part may create the file, or one that was deleted meanwhile would begin again half way.
  const mode = isFirst ? constants.O_CREAT | constants.O_EXCL : constants.O_APPEND;
  const handle = openSync(file, constants.O_WRONLY | mode);
  try {
    // A disk that fills part of the way through gives a short count, not an error.
    const written = writevSync(
      handle,
      parts.filter((part) => part.length > 0),
    );
    const bytes = parts.reduce((sum, part) => sum + part.length, 0);
    if (written !== bytes) throw new Error(`only ${written} of ${bytes} bytes fitted`);
  } finally {
    closeSync(handle);
  }
}
