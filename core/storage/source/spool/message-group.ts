import { timestampRange } from "../../../base/time/instant.ts";
import { PlainColumn } from "../../parquet/plain-column.ts";

/** Some messages in a row that are all from one partition of one source. */
export interface PartitionRun {
  readonly source: number;
  readonly partition: number;
  rows: number;
}

/** The keys, values or headers of some messages. */
export interface Blobs {
  /** Each message's length, or -1 for a null. */
  readonly lengths: Int32Array;
  /** Those that are not null, each after four bytes with its length. That is Parquet's PLAIN encoding. */
  readonly bytes: Uint8Array;
}

/** The messages of one row group, as plain data that another thread can be given. */
export interface MessageGroup {
  readonly rows: number;
  readonly partitions: readonly PartitionRun[];
  readonly offsets: Float64Array;
  /** The log's times, in milliseconds, with NaN for one that no timestamp holds. */
  readonly loggedAt: Float64Array;
  readonly keys: Blobs;
  readonly values: Blobs;
  readonly headers: Blobs;
}

export const lengthBytes = 4;
const firstRows = 64;
const firstBlobBytes = 256;
/** Memory from this size on is shared, so that a thread reads it with no copy. Less is cheaper to copy than to share. */
const sharedBytesMin = 64 * 1024;

function allocate(bytes: number): ArrayBufferLike {
  return bytes >= sharedBytesMin ? new SharedArrayBuffer(bytes) : new ArrayBuffer(bytes);
}

class BlobsBuilder {
  lengths: Int32Array = new Int32Array(firstRows);
  readonly column = new PlainColumn(firstBlobBytes, (bytes) => Buffer.from(allocate(bytes)));

  add(row: number, source: DataView, start: number, length: number): void {
    this.lengths[row] = length;
    if (length >= 0) this.column.addBytes(source, start, length);
  }

  built(rows: number): Blobs {
    return { lengths: this.lengths.subarray(0, rows), bytes: this.column.values() };
  }
}

/** Gathers a `MessageGroup`, in buffers that are used again for the next. */
export class GroupBuilder {
  rows = 0;
  partitions: PartitionRun[] = [];
  offsets: Float64Array = new Float64Array(firstRows);
  loggedAt: Float64Array = new Float64Array(firstRows);
  readonly keys = new BlobsBuilder();
  readonly values = new BlobsBuilder();
  readonly headers = new BlobsBuilder();

  /** Gives the new row, whose key, value and headers must then be added. */
  addRow(source: number, partition: number, offset: number, loggedAt: number): number {
    const row = this.rows++;
    if (row === this.offsets.length) this.grow();
    const run = row === 0 ? undefined : this.partitions[this.partitions.length - 1];
    if (run !== undefined && run.source === source && run.partition === partition) run.rows++;
    else this.partitions.push({ source, partition, rows: 1 });
    this.offsets[row] = offset;
    this.loggedAt[row] = loggedAt >= 0 && loggedAt < timestampRange.to ? loggedAt : Number.NaN;
    return row;
  }

  /** It shares this builder's buffers, so it lasts until `clear`. */
  built(): MessageGroup {
    const { rows, partitions } = this;
    return {
      rows,
      partitions,
      offsets: this.offsets.subarray(0, rows),
      loggedAt: this.loggedAt.subarray(0, rows),
      keys: this.keys.built(rows),
      values: this.values.built(rows),
      headers: this.headers.built(rows),
    };
  }

  clear(): void {
    this.rows = 0;
    this.partitions = [];
    for (const { column } of [this.keys, this.values, this.headers]) column.clear();
  }

  private grow(): void {
    this.offsets = doubled(this.offsets, Float64Array);
    this.loggedAt = doubled(this.loggedAt, Float64Array);
    for (const blobs of [this.keys, this.values, this.headers]) blobs.lengths = doubled(blobs.lengths, Int32Array);
  }
}

function doubled<Numbers extends Float64Array | Int32Array>(
  numbers: Numbers,
  Kind: new (buffer: ArrayBufferLike) => Numbers,
): Numbers {
  const larger = new Kind(allocate(2 * numbers.byteLength));
  larger.set(numbers);
  return larger;
}
