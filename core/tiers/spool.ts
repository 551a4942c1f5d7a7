import { open } from "node:fs/promises";
import { ContinuumError, messageOf } from "../errors.ts";
import type { RecordWriter } from "../ports/log.ts";
import { BlobColumn, PlainColumn } from "./spool-columns.ts";
import { type ParquetColumn, type ParquetRowGroup, parquetParts } from "./spool-parquet.ts";

/** DuckDB gives each row group to one thread, so a large spool needs several. */
const groupRowsMax = 61_440;
const groupBytesMax = 8 * 1024 * 1024;
const firstCapacity = 256;
const fixedBytesPerRow = 4 + 8 + 8;

const columns: readonly ParquetColumn[] = [
  { name: "piece", type: "INT32", optional: false },
  { name: "offset", type: "INT64", optional: false },
  { name: "logged_at", type: "INT64", optional: false },
  { name: "key", type: "BYTE_ARRAY", optional: true },
  { name: "value", type: "BYTE_ARRAY", optional: true },
  { name: "headers", type: "BYTE_ARRAY", optional: true },
];

/** Carries records' bytes from a log to DuckDB as a Parquet file, with one copy and no object for each record. */
export class Spool implements RecordWriter {
  /** Stamped on each record added, so that one file can hold several reads. */
  piece = 0;
  private readonly bytesMax: number;
  private readonly sealed: ParquetRowGroup[] = [];
  private sealedRows = 0;
  private sealedBytes = 0;
  private group = new RowGroup();
  private source: Uint8Array = new Uint8Array(0);
  private sourceView: DataView = new DataView(this.source.buffer);

  constructor(bytesMax: number) {
    this.bytesMax = bytesMax;
  }

  get count(): number {
    return this.sealedRows + this.group.rows;
  }

  /** The size of the columns: 20 bytes for each record, and each field that isn't null with 4 more. */
  get bytes(): number {
    return this.sealedBytes + this.group.bytes;
  }

  /** A full spool still takes records, since a log stops only between batches. */
  get full(): boolean {
    return this.bytes >= this.bytesMax;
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
    if (bytes !== this.source) {
      this.source = bytes;
      this.sourceView = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    }
    if (this.group.rows === groupRowsMax || this.group.bytes >= groupBytesMax) this.seal();
    const { group, sourceView } = this;
    const row = group.rows++;
    group.piece.addInt32(this.piece);
    group.offset.addInt64(offset);
    group.loggedAt.addInt64(loggedAt);
    if (keyLength >= 0) group.key.addBlob(row, bytes, sourceView, keyStart, keyLength);
    if (valueLength >= 0) group.value.addBlob(row, bytes, sourceView, valueStart, valueLength);
    if (headersLength > 0) group.headers.addBlob(row, bytes, sourceView, headersStart, headersLength);
  }

  /** Writes every record added so far. The file is scratch, so it is not synced. */
  async write(file: string): Promise<void> {
    const groups = this.group.rows === 0 ? this.sealed : [...this.sealed, this.group.encoded()];
    try {
      await writeParts(file, parquetParts(columns, groups));
    } catch (cause) {
      throw new ContinuumError("unavailable", {
        problem: `Records could not be written to ${file}: ${messageOf(cause)}.`,
        remedy: "Check that the folder can be written and that its disk has room.",
        cause,
      });
    }
  }

  private seal(): void {
    this.sealed.push(this.group.encoded());
    this.sealedRows += this.group.rows;
    this.sealedBytes += this.group.bytes;
    this.group = new RowGroup(this.group);
  }
}

class RowGroup {
  rows = 0;
  readonly piece: PlainColumn;
  readonly offset: PlainColumn;
  readonly loggedAt: PlainColumn;
  readonly key: BlobColumn;
  readonly value: BlobColumn;
  readonly headers: BlobColumn;

  /** A group is sized a little above the one before, so it seldom has to grow. */
  constructor(previous?: RowGroup) {
    const like = (column?: PlainColumn): number =>
      firstCapacity + Math.ceil(Math.min(column?.length ?? 0, groupBytesMax) * 1.125);
    this.piece = new PlainColumn(like(previous?.piece));
    this.offset = new PlainColumn(like(previous?.offset));
    this.loggedAt = new PlainColumn(like(previous?.loggedAt));
    this.key = new BlobColumn(like(previous?.key));
    this.value = new BlobColumn(like(previous?.value));
    this.headers = new BlobColumn(like(previous?.headers));
  }

  get bytes(): number {
    return this.rows * fixedBytesPerRow + this.key.length + this.value.length + this.headers.length;
  }

  encoded(): ParquetRowGroup {
    const { rows } = this;
    const required = [this.piece, this.offset, this.loggedAt].map((column) => ({ values: column.values() }));
    const optional = [this.key, this.value, this.headers].map((column) => ({
      values: column.values(),
      presence: column.presence(rows),
    }));
    return { rows, chunks: [...required, ...optional] };
  }
}

async function writeParts(file: string, parts: readonly Uint8Array[]): Promise<void> {
  const handle = await open(file, "w");
  try {
    // A disk that fills part of the way through gives a short count, not an error.
    const { bytesWritten } = await handle.writev(parts.filter((part) => part.length > 0));
    const bytes = parts.reduce((sum, part) => sum + part.length, 0);
    if (bytesWritten !== bytes) throw new Error(`only ${bytesWritten} of ${bytes} bytes fitted`);
  } finally {
    await handle.close();
  }
}
