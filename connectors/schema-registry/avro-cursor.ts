import { isUtf8 } from "node:buffer";
import { limits } from "../../core/base/limits.ts";
import { registryLimits } from "./limits.ts";
import { Unreadable } from "./unreadable.ts";

/**
 * Reads one message's Avro bytes and gathers its JSON. No length or count in them is trusted: avsc's own reader
 * would loop over a corrupt count, and round a long past 2^53.
 */
export class AvroCursor {
  json = "";
  depth = 0;
  readonly #bytes: Buffer;
  readonly #lengthMax: number;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
    this.#lengthMax = avroJsonLengthMax(bytes.length);
  }

  get left(): number {
    return this.#bytes.length - this.#at;
  }

  write(text: string): void {
    this.json += text;
    if (this.json.length > this.#lengthMax)
      throw new Unreadable(`it grows past ${this.#lengthMax} characters of JSON, the limit for its size`);
  }

  take(length: number): Buffer {
    if (length < 0 || length > this.left) throw new Unreadable("it ends too soon");
    this.#at += length;
    return this.#bytes.subarray(this.#at - length, this.#at);
  }

  goBack(length: number): void {
    this.#at -= length;
  }

  /** A number where seven bytes hold it, and otherwise a bigint. */
  long(): number | bigint {
    let low = 0;
    for (let scale = 1; scale < 2 ** 49; scale *= 128) {
      const byte = this.#byte();
      low += (byte & 0x7f) * scale;
      if (byte < 0x80) return low % 2 === 0 ? low / 2 : -(low + 1) / 2;
    }
    let raw = BigInt(low);
    for (let shift = 49n; shift < 70n; shift += 7n) {
      const byte = this.#byte();
      raw |= BigInt(byte & 0x7f) << shift;
      if (byte < 0x80 && raw < 2n ** 64n) return (raw >> 1n) ^ -(raw & 1n);
    }
    throw new Unreadable("an integer has over 64 bits");
  }

  int(): number {
    const value = Number(this.long());
    if (value !== (value | 0)) throw new Unreadable("an int, length or count has over 32 bits");
    return value;
  }

  oneOf<T>(choices: readonly T[], what: string): T {
    const choice = choices[this.int()];
    if (choice === undefined) throw new Unreadable(`it chooses ${what} that the schema lacks`);
    return choice;
  }

  string(): string {
    return utf8Of(this.take(this.int()));
  }

  #byte(): number {
    const byte = this.#bytes[this.#at++];
    if (byte === undefined) throw new Unreadable("it ends too soon");
    return byte;
  }
}

export function avroJsonLengthMax(payloadBytes: number): number {
  const { jsonLengthFree, jsonLengthPerByte } = registryLimits;
  return Math.min(jsonLengthFree + jsonLengthPerByte * payloadBytes, limits.recordBytesMax);
}

export function utf8Of(bytes: Buffer): string {
  if (!isUtf8(bytes)) throw new Unreadable("its text is not UTF-8");
  return bytes.toString();
}
