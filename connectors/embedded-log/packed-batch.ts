import type { RecordWriter } from "../../core/ports/log.ts";

/**
 * A packed record is its time as a double, then the lengths of its key, value and headers as 32-bit integers, all
 * little-endian, then those bytes. A length of -1 is a null. Offsets are not packed: they count up from the batch's.
 */
const prefixBytes = 20;
/** The length of an erased record's key. Its value is zeros, as long as all that it had. */
const erasedKey = -2;

export type Field = Uint8Array | string | null;

/** Packs one partition's records. */
export class BatchPacker {
  count = 0;
  length = 0;
  #bytes = Buffer.allocUnsafe(512);

  add(loggedAt: number, key: Field, value: Field, headers: Uint8Array | null): void {
    const start = this.length;
    this.#reserve(prefixBytes + roomFor(key) + roomFor(value) + roomFor(headers));
    this.length += prefixBytes;
    this.#bytes.writeDoubleLE(loggedAt, start);
    this.#bytes.writeInt32LE(this.#put(key), start + 8);
    this.#bytes.writeInt32LE(this.#put(value), start + 12);
    this.#bytes.writeInt32LE(Math.max(this.#put(headers), 0), start + 16);
    this.count++;
  }

  packed(): Buffer {
    return this.#bytes.subarray(0, this.length);
  }

  #put(field: Field): number {
    if (field === null) return -1;
    let length = field.length;
    if (typeof field === "string") length = this.#bytes.write(field, this.length);
    else this.#bytes.set(field, this.length);
    this.length += length;
    return length;
  }

  #reserve(count: number): void {
    if (this.length + count <= this.#bytes.length) return;
    const grown = Buffer.allocUnsafe(Math.max(this.length + count, this.#bytes.length * 4));
    this.#bytes.copy(grown, 0, 0, this.length);
    this.#bytes = grown;
  }
}

/** Short text is not measured: UTF-8 takes at most three bytes for each UTF-16 unit. */
function roomFor(field: Field): number {
  if (typeof field !== "string") return field?.length ?? 0;
  return field.length < 4096 ? field.length * 3 : Buffer.byteLength(field);
}

/** Gives `into` the records of `[from, to)` from a batch that starts at `first` and reaches at least `to`. */
export function unpackBatch(bytes: Uint8Array, first: number, from: number, to: number, into: RecordWriter): void {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let offset = first, at = 0; offset < to; offset++) {
    const keyLength = view.getInt32(at + 8, true);
    const valueLength = view.getInt32(at + 12, true);
    const headersLength = view.getInt32(at + 16, true);
    const key = at + prefixBytes;
    const value = key + Math.max(keyLength, 0);
    const headers = value + Math.max(valueLength, 0);
    if (offset >= from && keyLength !== erasedKey) {
      into.add(offset, view.getFloat64(at, true), bytes, key, keyLength, value, valueLength, headers, headersLength);
    }
    at = headers + headersLength;
  }
}

/** Erases the records at some offsets, in place, from a batch that starts at `first`. */
export function blankRecords(bytes: Uint8Array, first: number, offsets: ReadonlySet<number>): void {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let offset = first, at = 0; at < bytes.length; offset++) {
    const length = [8, 12, 16].reduce((sum, field) => sum + Math.max(view.getInt32(at + field, true), 0), 0);
    if (offsets.has(offset)) {
      bytes.fill(0, at, at + prefixBytes + length);
      view.setInt32(at + 8, erasedKey, true);
      view.setInt32(at + 12, length, true);
    }
    at += prefixBytes + length;
  }
}
