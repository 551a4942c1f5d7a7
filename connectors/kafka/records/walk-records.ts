import type { RecordWriter } from "../../../core/ports/log.ts";
import { Malformed } from "./batch-format.ts";

export interface BatchRecords {
  /** The records, decompressed, and nothing else. */
  readonly bytes: Uint8Array;
  readonly count: number;
  readonly baseOffset: number;
  readonly lastOffset: number;
  readonly baseTime: number;
  /** Every record has `baseTime`, whatever its own delta says. */
  readonly sameTime: boolean;
}

class Cursor {
  at = 0;
  readonly bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
  }

  /** A zigzag varint. Nearly all have one or two bytes, and this stays small enough to be inlined. */
  varint(): number {
    let raw = this.bytes[this.at++] as number;
    if (!(raw < 0x80)) {
      const second = this.bytes[this.at++] as number;
      if (!(second < 0x80)) return this.#longVarint(raw, second);
      raw = (raw & 0x7f) | (second << 7);
    }
    return (raw >>> 1) ^ -(raw & 1);
  }

  #longVarint(first: number, second: number): number {
    let magnitude = ((first & 0x7f) >>> 1) | ((second & 0x7f) << 6);
    for (let scale = 1 << 13; scale < 2 ** 63 && this.at < this.bytes.length; scale *= 0x80) {
      const byte = this.bytes[this.at++] as number;
      magnitude += (byte & 0x7f) * scale;
      if (byte < 0x80) return first & 1 ? -magnitude - 1 : magnitude;
    }
    throw new Malformed("has a number with no end");
  }
}

/** Gives `into` the records in `[from, to)`. This runs for every record, so it allocates nothing. */
export function walkRecords(batch: BatchRecords, from: number, to: number, into: Pick<RecordWriter, "add">): void {
  const { bytes, baseOffset, lastOffset, baseTime, sameTime } = batch;
  const cursor = new Cursor(bytes);
  let previous = baseOffset - 1;
  for (let left = batch.count; left > 0; left--) {
    const length = cursor.varint();
    const end = cursor.at + length;
    if (end > bytes.length) throw new Malformed("ends inside a record");
    cursor.at++; // The record's attributes are unused.
    const timeDelta = cursor.varint();
    const offset = baseOffset + cursor.varint();
    if (offset <= previous || offset > lastOffset) throw new Malformed("has records out of order");
    if (offset >= to) return;
    previous = offset;

    const keyLength = cursor.varint();
    const keyStart = cursor.at;
    if (keyLength > 0) cursor.at += keyLength;
    const valueLength = cursor.varint();
    const valueStart = cursor.at;
    if (valueLength > 0) cursor.at += valueLength;
    const headersStart = cursor.at;
    const headerCount = cursor.varint();
    if (headerCount !== 0) skipHeaders(cursor, headerCount);
    if (cursor.at !== end || keyLength < -1 || valueLength < -1) throw new Malformed("has a record of the wrong size");

    if (offset < from) continue;
    const time = sameTime ? baseTime : baseTime + timeDelta;
    const headersLength = headerCount === 0 ? 0 : end - headersStart;
    into.add(offset, time, bytes, keyStart, keyLength, valueStart, valueLength, headersStart, headersLength);
  }
  if (cursor.at !== bytes.length) throw new Malformed("has more records than it declares");
}

function skipHeaders(cursor: Cursor, count: number): void {
  if (count < 0) throw new Malformed("has broken headers");
  for (let left = count; left > 0; left--) {
    const nameLength = cursor.varint();
    cursor.at += nameLength;
    const valueLength = cursor.varint();
    if (nameLength < 0 || valueLength < -1) throw new Malformed("has broken headers");
    if (valueLength > 0) cursor.at += valueLength;
  }
}
