import type { Range } from "../../../base/time/ranges.ts";
import type { RecordWriter } from "../../../ports/log.ts";

/** Before each message's bytes come its offset and its time, as doubles, and the lengths of its three parts. */
const field = { offset: 0, loggedAt: 8, keyLength: 16, valueLength: 20, headersLength: 24, bytes: 28 } as const;
const firstCapacity = 2048;
/** Up to this many bytes are copied one by one, which is quicker than making a view of them. */
const loopedBytesMax = 128;

/** Some of one partition's messages as they came, end to end in one buffer, with no object for each. */
export class PackedMessages implements RecordWriter {
  readonly #bytesWanted: number;
  #buffer: Buffer;
  #length = 0;

  constructor(bytesWanted: number, buffer = Buffer.allocUnsafe(firstCapacity)) {
    this.#buffer = buffer;
    this.#bytesWanted = bytesWanted;
  }

  /** It still takes messages when it is full, since a log stops only between batches. */
  get full(): boolean {
    return this.#length > 0 && this.#length >= this.#bytesWanted;
  }

  /** What it takes in memory. */
  get capacity(): number {
    return this.#buffer.length;
  }

  get length(): number {
    return this.#length;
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
    const at = this.#length;
    this.#reserve(field.bytes + Math.max(keyLength, 0) + Math.max(valueLength, 0) + Math.max(headersLength, 0));
    const buffer = this.#buffer;
    buffer.writeDoubleLE(offset, at + field.offset);
    buffer.writeDoubleLE(loggedAt, at + field.loggedAt);
    buffer.writeInt32LE(keyLength, at + field.keyLength);
    buffer.writeInt32LE(valueLength, at + field.valueLength);
    buffer.writeInt32LE(headersLength, at + field.headersLength);
    this.#length += field.bytes;
    this.#append(bytes, keyStart, keyLength);
    this.#append(bytes, valueStart, valueLength);
    this.#append(bytes, headersStart, headersLength);
  }

  /** Gives a writer the messages at some offsets. */
  replay({ from, to }: Range, into: RecordWriter): void {
    const buffer = this.#buffer;
    for (let at = 0; at < this.#length; ) {
      const offset = buffer.readDoubleLE(at + field.offset);
      const keyLength = buffer.readInt32LE(at + field.keyLength);
      const valueLength = buffer.readInt32LE(at + field.valueLength);
      const headersLength = buffer.readInt32LE(at + field.headersLength);
      const keyStart = at + field.bytes;
      const valueStart = keyStart + Math.max(keyLength, 0);
      const headersStart = valueStart + Math.max(valueLength, 0);
      const loggedAt = buffer.readDoubleLE(at + field.loggedAt);
      if (offset >= from && offset < to)
        into.add(offset, loggedAt, buffer, keyStart, keyLength, valueStart, valueLength, headersStart, headersLength);
      at = headersStart + Math.max(headersLength, 0);
    }
  }

  /** Copies in the messages that come next. */
  append(next: PackedMessages): void {
    this.#reserve(next.#length);
    this.#length += next.#buffer.copy(this.#buffer, this.#length, 0, next.#length);
  }

  #reserve(bytes: number): void {
    if (this.#length + bytes <= this.#buffer.length) return;
    const larger = Buffer.allocUnsafe(Math.max(this.#length + bytes, 2 * this.#buffer.length));
    this.#buffer.copy(larger, 0, 0, this.#length);
    this.#buffer = larger;
  }

  #append(bytes: Uint8Array, start: number, length: number): void {
    if (length <= 0) return;
    const buffer = this.#buffer;
    const to = this.#length;
    if (length > loopedBytesMax) buffer.set(new Uint8Array(bytes.buffer, bytes.byteOffset + start, length), to);
    else for (let at = 0; at < length; at++) buffer[to + at] = bytes[start + at] as number;
    this.#length += length;
  }
}
