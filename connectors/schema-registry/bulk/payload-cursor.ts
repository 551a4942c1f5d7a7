import { isUtf8 } from "node:buffer";
import { dataViewOf } from "../../../core/base/data-view.ts";
import type { Value } from "../../../core/base/live/values.ts";
import type { RowOutput } from "../../../core/ports/bulk-format.ts";

/** Takes the value that the cursor is at, and fills the slots that read it. */
export type Fill = (row: Value[]) => void;

/** It is not an Error, because a stack trace would cost more than the reading does. */
export const doubtful = Symbol("doubtful");

/** Stops at a message that must go through JSON, where a bad one gets the words of its reject. */
export function doubt(): never {
  throw doubtful;
}

/** Well under the nesting at which any other reader rejects a message. */
const depthMax = 32;
/** Text that is longer than this is checked sooner by a call to native code. */
const shortTextBytes = 64;

// A message is rejected if its JSON is too long, so a reader keeps a bound on that length, though it writes none.

/** The most JSON that a byte of text or of a decimal makes, as in `\u0000`. */
const jsonPerByteMax = 6;
/** The most that any number or time makes, with a comma. */
export const scalarJsonMax = 48;

/** A position in the payloads of one group of messages. It allocates nothing, and trusts no length. */
export class PayloadCursor {
  readonly bytes: Buffer;
  readonly view: DataView;
  readonly output: RowOutput;
  at = 0;
  end = 0;
  /** The halves of the last varint, each as a signed integer of 32 bits. */
  low = 0;
  high = 0;
  private depth = 0;
  private jsonLeft = 0;

  constructor(bytes: Buffer, output: RowOutput) {
    this.bytes = bytes;
    this.view = dataViewOf(bytes);
    this.output = output;
  }

  moveTo(start: number, end: number): void {
    this.at = start;
    this.end = end;
    this.depth = 0;
  }

  /** Sets the limit for the payload that begins here, and counts all of its text against it. */
  limitJson(length: number): void {
    this.jsonLeft = length - jsonPerByteMax * (this.end - this.at);
  }

  countJson(length: number): void {
    this.jsonLeft -= length;
    if (this.jsonLeft < 0) doubt();
  }

  enter(): void {
    if (++this.depth > depthMax) doubt();
  }

  leave(): void {
    this.depth--;
  }

  /** Gives the position of what it skipped. */
  skip(length: number): number {
    const { at } = this;
    if (length < 0 || length > this.end - at) doubt();
    this.at = at + length;
    return at;
  }

  /** The same, for bytes that must be UTF-8. */
  skipText(length: number): number {
    const { bytes } = this;
    const start = this.skip(length);
    const end = start + length;
    let at = start;
    if (length <= shortTextBytes) while (at < end && (bytes[at] as number) < 0x80) at++;
    return at === end || isUtf8(bytes.subarray(at, end)) ? start : doubt();
  }

  take(length: number): Buffer {
    return this.bytes.subarray(this.skip(length), this.at);
  }

  /** Takes up to 64 bits into `low` and `high`. */
  varint(): void {
    const { bytes, end } = this;
    let { at } = this;
    let low = 0;
    let high = 0;
    for (let shift = 0; ; shift += 7) {
      if (at >= end) doubt();
      const byte = bytes[at++] as number;
      const bits = byte & 0x7f;
      if (shift < 32) low |= bits << shift;
      if (shift === 28) high = bits >> 4;
      else if (shift > 28) high |= bits << (shift - 32);
      if (shift === 63 && byte > 1) doubt();
      if (byte < 0x80) break;
    }
    this.at = at;
    this.low = low;
    this.high = high;
  }

  /** The last varint, as a number where that is exact. */
  integer(isSigned: boolean): number | bigint {
    const high = isSigned ? this.high : this.high >>> 0;
    const near = high * 2 ** 32 + (this.low >>> 0);
    return Number.isSafeInteger(near) ? near : (BigInt(high) << 32n) + BigInt(this.low >>> 0);
  }

  /** A zigzag varint of 64 bits. */
  long(): number | bigint {
    this.varint();
    const { low, high } = this;
    const sign = -(low & 1);
    this.low = ((low >>> 1) | (high << 31)) ^ sign;
    this.high = (high >>> 1) ^ sign;
    return this.integer(true);
  }

  /** A zigzag varint of 32 bits. */
  int(): number {
    this.varint();
    return this.high === 0 ? (this.low >>> 1) ^ -(this.low & 1) : doubt();
  }
}
