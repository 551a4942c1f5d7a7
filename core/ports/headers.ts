import { ContinuumError } from "../base/errors.ts";
import type { Message } from "./log.ts";

/** Headers are an ordered list, since a name may repeat. */
export type Header = readonly [name: string, value: Uint8Array | null];

/** Kafka's record encoding: a count, then each name and value after its length. No headers give no bytes. */
export function encodeHeaders(headers: Message["headers"]): Uint8Array {
  if (headers === undefined || headers.length === 0) return new Uint8Array(0);
  const parts = [zigzag(headers.length)];
  for (const field of headers.flat()) {
    const bytes = typeof field === "string" ? Buffer.from(field) : field;
    if (bytes === null) parts.push(zigzag(-1));
    else parts.push(zigzag(bytes.length), bytes);
  }
  return Buffer.concat(parts);
}

/** The values are views of `bytes`, not copies. */
export function decodeHeaders(bytes: Uint8Array): Header[] {
  if (bytes.length === 0) return [];
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  let at = 0;
  const integer = (): number => {
    let raw = 0;
    for (let shift = 0; shift < 35; shift += 7) {
      const byte = buffer[at++];
      if (byte === undefined) break;
      raw |= (byte & 0x7f) << shift;
      if (byte < 0x80) return (raw >>> 1) ^ -(raw & 1);
    }
    throw malformed();
  };
  const field = (): Buffer | null => {
    const length = integer();
    if (length === -1) return null;
    if (length < 0 || at + length > buffer.length) throw malformed();
    at += length;
    return buffer.subarray(at - length, at);
  };
  const headers: Header[] = [];
  const count = integer();
  while (headers.length < count) {
    const name = field();
    if (name === null) throw malformed();
    headers.push([name.toString(), field()]);
  }
  if (count < 0 || at !== buffer.length) throw malformed();
  return headers;
}

function zigzag(value: number): Uint8Array {
  const bytes: number[] = [];
  let raw = ((value << 1) ^ (value >> 31)) >>> 0;
  for (; raw >= 0x80; raw >>>= 7) bytes.push((raw & 0x7f) | 0x80);
  return Uint8Array.of(...bytes, raw);
}

function malformed(): ContinuumError {
  return new ContinuumError("damaged", {
    problem: "A record's headers are not in Kafka's record encoding.",
    remedy: "Check the program that wrote the record.",
  });
}
