import { AvroCursor } from "../schema-registry/avro-cursor.ts";
import { type Frame, idLength } from "../schema-registry/frame.ts";
import { registryLimits } from "../schema-registry/limits.ts";
import { Unreadable } from "../schema-registry/unreadable.ts";
import { zigzagBytes } from "../schema-registry/zigzag.ts";

// After a schema's id come the indexes that lead to one of its messages: [1, 0] is the first one nested in the second.
// They follow their count, and are written as Avro writes integers. The usual [0] is shortened to a count of 0.

const first: readonly number[] = [0];

export function splitIndexes({ payload, restOfHeader }: Frame): { indexes: readonly number[]; payload: Buffer } {
  if (restOfHeader) return { indexes: restOfHeader.length > 0 ? readIndexes(restOfHeader).indexes : first, payload };
  const { indexes, length } = readIndexes(payload);
  return { indexes, payload: payload.subarray(length) };
}

/** The bytes of a value's id and indexes, if each index takes one byte, as those under 64 do. */
export function indexedPrefixLength(bytes: Uint8Array, start: number, end: number): number {
  const id = idLength(bytes, start, end);
  const length = id + 1 + ((bytes[start + id] ?? 0) >> 1);
  return id > 0 && start + length <= end ? length : id;
}

function readIndexes(bytes: Buffer): { indexes: readonly number[]; length: number } {
  if (bytes[0] === 0) return { indexes: first, length: 1 };
  const cursor = new AvroCursor(bytes);
  try {
    const count = cursor.int();
    if (count > 0 && count <= registryLimits.protobufDepthMax) {
      const indexes = Array.from({ length: count }, () => cursor.int());
      return { indexes, length: bytes.length - cursor.left };
    }
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
  }
  throw new Unreadable("the message indexes that must follow the schema's id are missing or corrupt");
}

export function indexBytes(indexes: readonly number[]): Buffer {
  const isFirst = indexes.length === 1 && indexes[0] === 0;
  return Buffer.concat((isFirst ? [0] : [indexes.length, ...indexes]).map((each) => zigzagBytes(BigInt(each))));
}
