/** Up to this many characters or bytes, a loop is quicker than a native call. */
const loopLengthMax = 40;

const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** A column's values in Parquet's PLAIN encoding, in a buffer that grows. */
export class PlainColumn {
  length = 0;
  protected capacity: number;
  protected bytes: Buffer;
  protected view: DataView;

  constructor(capacity: number) {
    this.capacity = capacity;
    this.bytes = Buffer.allocUnsafe(capacity);
    this.view = viewOf(this.bytes);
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
  protected extend(count: number): number {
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
    this.bytes = Buffer.allocUnsafe(this.capacity);
    this.bytes.set(old);
    this.view = viewOf(this.bytes);
  }
}

export function uint32(value: number): Uint8Array {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32LE(value);
  return bytes;
}
