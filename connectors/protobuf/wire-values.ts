import type { Value } from "../../core/base/live/values.ts";
import {
  constant,
  fromBoolean,
  fromDouble,
  fromInteger,
  fromJson,
  textFill,
} from "../schema-registry/bulk/conversions.ts";
import { doubt, type Fill, type PayloadCursor } from "../schema-registry/bulk/payload-cursor.ts";
import type { Column } from "../schema-registry/bulk/target.ts";
import { shortestFloat } from "../schema-registry/scalar-json.ts";
import type { ScalarStep } from "./proto-plan.ts";

export const wireTypes = { varint: 0, eightBytes: 1, sized: 2, fourBytes: 5 } as const;

export function wireTypeOf(scalar: string): number {
  if (scalar === "string" || scalar === "bytes") return wireTypes.sized;
  if (scalar === "double" || scalar.endsWith("fixed64")) return wireTypes.eightBytes;
  return scalar === "float" || scalar.endsWith("fixed32") ? wireTypes.fourBytes : wireTypes.varint;
}

/** Longer ones are for fields numbered from 2^25, or are padded, and libraries differ over which of those they take. */
const sizeBytesMax = 4;

/** Takes a tag or a length. */
export function takeSize(cursor: PayloadCursor): number {
  const { at } = cursor;
  const first = cursor.bytes[cursor.skip(1)] as number;
  if (first < 0x80) return first;
  cursor.at = at;
  cursor.varint();
  return cursor.at - at <= sizeBytesMax ? cursor.low : doubt();
}

export function skipUnknown(cursor: PayloadCursor, tag: number): void {
  if (tag >>> 3 === 0) doubt();
  skipValue(cursor, tag & 7);
}

function skipValue(cursor: PayloadCursor, wireType: number): void {
  if (wireType === wireTypes.varint) cursor.varint();
  else if (wireType === wireTypes.sized) cursor.skip(takeSize(cursor));
  else if (wireType === wireTypes.eightBytes) cursor.skip(8);
  else if (wireType === wireTypes.fourBytes) cursor.skip(4);
  else doubt();
}

export function scalarFill(cursor: PayloadCursor, { type, column, names }: ScalarStep): Fill {
  if (type === "string")
    return column ? textFill(cursor, column, () => takeSize(cursor)) : () => cursor.skipText(takeSize(cursor));
  const wireType = wireTypeOf(type);
  if (!column) return () => skipValue(cursor, wireType);
  const { slot } = column;
  const take = names ? enumTaker(cursor, names, column) : valueTaker(cursor, type, column);
  return (row) => {
    row[slot] = take();
  };
}

function enumTaker(cursor: PayloadCursor, names: ReadonlyMap<number, string>, { type }: Column): () => Value {
  const read = fromJson(cursor, type);
  const listed = new Map([...names].map(([number, json]) => [number, { json, value: constant(read, json) }]));
  return () => {
    cursor.varint();
    const name = listed.get(cursor.low);
    if (name === undefined) return read(String(cursor.low));
    cursor.countJson(name.json.length);
    return name.value();
  };
}

function valueTaker(cursor: PayloadCursor, scalar: string, { type }: Column): () => Value {
  const { view } = cursor;
  switch (scalar) {
    case "bytes": {
      const read = fromJson(cursor, type);
      return () => read(`"${cursor.take(takeSize(cursor)).toString("base64")}"`);
    }
    case "bool": {
      const convert = fromBoolean(cursor, type);
      return () => {
        cursor.varint();
        return convert((cursor.low | cursor.high) !== 0);
      };
    }
    case "float":
    case "double": {
      const convert = fromDouble(cursor, type);
      if (scalar === "float") return () => convert(shortestFloat(view.getFloat32(cursor.skip(4), true)));
      return () => convert(view.getFloat64(cursor.skip(8), true));
    }
    default: {
      const convert = fromInteger(cursor, type);
      const take = integerTaker(cursor, scalar);
      return () => convert(take());
    }
  }
}

function integerTaker(cursor: PayloadCursor, scalar: string): () => number | bigint {
  const { view } = cursor;
  const isSigned = !/^(?:uint|fixed)/.test(scalar);
  switch (scalar) {
    case "sint32":
      return () => cursor.int();
    case "sint64":
      return () => cursor.long();
    case "fixed32":
      return () => view.getUint32(cursor.skip(4), true);
    case "sfixed32":
      return () => view.getInt32(cursor.skip(4), true);
    case "fixed64":
    case "sfixed64":
      return () => {
        const at = cursor.skip(8);
        cursor.low = view.getInt32(at, true);
        cursor.high = view.getInt32(at + 4, true);
        return cursor.integer(isSigned);
      };
    case "int32":
    case "uint32":
      return () => {
        cursor.varint();
        return isSigned ? cursor.low : cursor.low >>> 0;
      };
    default:
      return () => {
        cursor.varint();
        return cursor.integer(isSigned);
      };
  }
}
