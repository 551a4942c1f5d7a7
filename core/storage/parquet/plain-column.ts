import { dataViewOf } from "../../base/data-view.ts";

/** Up to this many characters or bytes, a loop is quicker than a native call. */
const loopLengthMax = 40;

/** Past this length one native copy beats a loop over words, even though it needs a view made for it. */
const wordLoopBytesMax = 160;
/** What a scratch buffer keeps between uses. */
export const scratchBytesMax = 1024 * 1024;

/** A column's values in Parquet's PLAIN encoding, in a buffer that grows. */
export class PlainColumn {
  length = 0;
  private capacity: number;
  private bytes: Buffer;
  view: DataView;
  private readonly allocate: (bytes: number) => Buffer;

  constructor(capacity: number, allocate: (bytes: number) => Buffer = Buffer.allocUnsafe) {
    this.allocate = allocate;
    this.capacity = capacity;
    this.bytes = allocate(capacity);
    this.view = dataViewOf(this.bytes);
  }

  values(): Uint8Array {
    return this.bytes.subarray(0, this.length);
  }

  clear(): void {
    this.length = 0;
  }

  /** Lets go of a buffer that has grown past a size, so that one large value doesn't hold memory for good. */
  clearAndShrink(capacityMax: number): void {
    this.clear();
    if (this.capacity > capacityMax) this.resize(capacityMax);
  }

  addByte(value: number): void {
    const at = this.extend(1);
    this.bytes[at] = value;
  }

  /** Adds a number below 2^32, seven bits at a time, lowest first. */
  addVarint(value: number): void {
    let rest = value;
    for (; rest >= 128; rest >>>= 7) this.addByte((rest & 127) | 128);
    this.addByte(rest);
  }

  addInt32(value: number): void {
    const at = this.extend(4);
    this.view.setInt32(at, value, true);
  }

  addInt64(value: number): void {
    const at = this.extend(8);
    this.view.setInt32(at, value | 0, true);
    this.view.setInt32(at + 4, Math.floor(value / 2 ** 32), true);
  }

  addBigInt64(value: bigint): void {
    const at = this.extend(8);
    this.view.setBigInt64(at, value, true);
  }

  addDouble(value: number): void {
    const at = this.extend(8);
    this.view.setFloat64(at, value, true);
  }

  /** Adds text as UTF-8, after its length. */
  addText(text: string): void {
    if (text.length <= loopLengthMax && this.addAscii(text)) return;
    const length = Buffer.byteLength(text);
    this.addInt32(length);
    const at = this.extend(length);
    this.bytes.write(text, at, length);
  }

  /** Adds some of a view's bytes, after their length. */
  addBytes(source: DataView, start: number, length: number): void {
    const at = this.extend(4 + length) + 4;
    const { view } = this;
    view.setInt32(at - 4, length, true);
    if (length < 8) {
      for (let index = 0; index < length; index++) view.setUint8(at + index, source.getUint8(start + index));
    } else if (length > wordLoopBytesMax || !copyWords(source, start, view, at, length)) {
      this.bytes.set(new Uint8Array(source.buffer, source.byteOffset + start, length), at);
    }
  }

  /** Adds bytes as they are. */
  addPart(part: Uint8Array): void {
    const at = this.extend(part.length);
    this.bytes.set(part, at);
  }

  addAll(other: PlainColumn): void {
    const { length, bytes: source } = other;
    const at = this.extend(length);
    const { bytes } = this;
    if (length > loopLengthMax) bytes.set(other.values(), at);
    else for (let index = 0; index < length; index++) bytes[at + index] = source[index] as number;
  }

  /** Turns bytes that are each 0 or 1 into PLAIN booleans: eight to a byte, lowest first. */
  packBits(): void {
    const { bytes, length } = this;
    for (let index = 0; index < length; index++) {
      const earlier = index % 8 === 0 ? 0 : (bytes[index >>> 3] as number);
      bytes[index >>> 3] = earlier | ((bytes[index] as number) << (index % 8));
    }
    this.length = Math.ceil(length / 8);
  }

  /** Gives where the new bytes start. It may replace `bytes` and `view`. */
  extend(count: number): number {
    const at = this.length;
    if (at + count > this.capacity) this.resize(Math.max(at + count, this.capacity * 2));
    this.length = at + count;
    return at;
  }

  /** Gives false, having added nothing, if the text is not all ASCII. */
  private addAscii(text: string): boolean {
    const { length } = text;
    const at = this.extend(4 + length) + 4;
    const { bytes } = this;
    let allUnits = 0;
    for (let index = 0; index < length; index++) {
      const unit = text.charCodeAt(index);
      allUnits |= unit;
      bytes[at + index] = unit;
    }
    if (allUnits < 128) this.view.setInt32(at - 4, length, true);
    else this.length = at - 4;
    return allUnits < 128;
  }

  private resize(capacity: number): void {
    const old = this.values();
    this.capacity = capacity;
    this.bytes = this.allocate(capacity);
    this.bytes.set(old);
    this.view = dataViewOf(this.bytes);
  }
}

/**
 * Copies at least eight bytes as doubles, the widest word that needs no BigInt. The last word overlaps the one
 * before. Gives false on meeting a NaN, the one value whose bits JavaScript may change.
 */
function copyWords(source: DataView, start: number, target: DataView, at: number, length: number): boolean {
  const last = length - 8;
  for (let index = 0; index < last; index += 8) {
    const word = source.getFloat64(start + index, true);
    if (Number.isNaN(word)) return false;
    target.setFloat64(at + index, word, true);
  }
  const word = source.getFloat64(start + last, true);
  target.setFloat64(at + last, word, true);
  return !Number.isNaN(word);
}

export function uint32(value: number): Uint8Array {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(value);
  return bytes;
}
