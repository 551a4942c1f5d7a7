import type { Value } from "../../../core/base/live/values.ts";
import type { DataType } from "../../../core/base/schema/data-type.ts";
import { type Annotation, bytesJson, dayMs, integerJson, scaleIn, timestampIn } from "../avro-logical.ts";
import type { AvroType } from "../avro-types.ts";
import { registryLimits } from "../limits.ts";
import { checkedTime, constant, fromBoolean, fromDouble, fromInteger, fromJson, textFill } from "./conversions.ts";
import { doubt, type Fill, type PayloadCursor } from "./payload-cursor.ts";
import type { Column } from "./target.ts";

type Binary = Extract<AvroType, { readonly annotation: Annotation }>;

/** A double holds every integer of this many bytes. */
const exactBytesMax = 6;

export function scalarFill(cursor: PayloadCursor, type: AvroType, column: Column): Fill {
  if (type.kind === "string") return textFill(cursor, column, () => cursor.int());
  const { slot } = column;
  const take = valueTaker(cursor, type, column.type);
  return (row) => {
    row[slot] = take();
  };
}

export function scalarSkip(cursor: PayloadCursor, type: AvroType): Fill {
  switch (type.kind) {
    case "boolean":
      return () => takeBoolean(cursor);
    case "int":
      return () => cursor.int();
    case "long":
      return () => cursor.varint();
    case "float":
      return () => cursor.skip(4);
    case "double":
      return () => cursor.skip(8);
    case "string":
      return () => cursor.skipText(cursor.int());
    case "bytes":
    case "fixed": {
      const takeLength = lengthTaker(cursor, type);
      return () => cursor.skip(takeLength());
    }
    case "enum":
      return symbolTaker(cursor, type.symbols);
    default:
      return () => {};
  }
}

function valueTaker(cursor: PayloadCursor, type: AvroType, column: DataType): () => Value {
  const { view } = cursor;
  switch (type.kind) {
    case "boolean": {
      const convert = fromBoolean(cursor, column);
      return () => convert(takeBoolean(cursor));
    }
    case "int":
    case "long": {
      const convert = fromAnnotatedInteger(cursor, type.annotation, column);
      return type.kind === "int" ? () => convert(cursor.int()) : () => convert(cursor.long());
    }
    case "float":
    case "double": {
      const convert = fromDouble(cursor, column);
      if (type.kind === "float") return () => convert(view.getFloat32(cursor.skip(4), true));
      return () => convert(view.getFloat64(cursor.skip(8), true));
    }
    case "bytes":
    case "fixed":
      return bytesTaker(cursor, type, column);
    case "enum": {
      const read = fromJson(cursor, column);
      const values = type.symbols.map((symbol) => constant(read, JSON.stringify(symbol)));
      const takeSymbol = symbolTaker(cursor, type.symbols);
      return () => (values[takeSymbol()] as () => Value)();
    }
    default:
      return doubt;
  }
}

function takeBoolean(cursor: PayloadCursor): boolean {
  const byte = cursor.bytes[cursor.skip(1)] as number;
  return byte > 1 ? doubt() : byte === 1;
}

/** The function gives the symbol's index. */
function symbolTaker(cursor: PayloadCursor, symbols: readonly string[]): () => number {
  const lengths = symbols.map((symbol) => JSON.stringify(symbol).length);
  return () => {
    const index = cursor.int();
    cursor.countJson(lengths[index] ?? doubt());
    return index;
  };
}

function fromAnnotatedInteger(
  cursor: PayloadCursor,
  annotation: Annotation,
  column: DataType,
): (value: number | bigint) => Value {
  const timestamp = timestampIn(annotation);
  if (!timestamp && annotation.logicalType !== "date") return fromInteger(cursor, column);
  const isInstant = timestamp?.isLocal === false;
  if (column.kind !== "timestamp" || (!isInstant && column.zone !== undefined)) {
    const read = fromJson(cursor, column);
    const json = integerJson(annotation);
    return (value) => read(json(value));
  }
  if (!timestamp) return (days) => checkedTime(Number(days) * dayMs);
  const { inMs } = timestamp;
  const units = Number(inMs);
  // The remainder is taken off first, so that the division is exact and rounds down.
  return (value) =>
    checkedTime(
      typeof value === "number"
        ? (value - (((value % units) + units) % units)) / units
        : Number((value - (((value % inMs) + inMs) % inMs)) / inMs),
    );
}

/** The function gives the length of the bytes that follow. */
function lengthTaker(cursor: PayloadCursor, type: Binary): () => number {
  const size = type.kind === "fixed" ? type.size : undefined;
  const scale = scaleIn(type.annotation);
  return () => {
    const length = size ?? cursor.int();
    if (scale === undefined) return length;
    cursor.countJson(scale);
    return length > 0 && length <= registryLimits.decimalBytesMax ? length : doubt();
  };
}

function bytesTaker(cursor: PayloadCursor, type: Binary, column: DataType): () => Value {
  const takeLength = lengthTaker(cursor, type);
  const read = fromJson(cursor, column);
  const json = bytesJson(type.annotation, false);
  if (column.kind !== "decimal" || column.scale !== scaleIn(type.annotation))
    return () => read(json(cursor.take(takeLength())));
  const unitsEnd = 10 ** column.precision;
  return () => {
    const length = takeLength();
    if (length > exactBytesMax) return read(json(cursor.take(length)));
    const units = cursor.bytes.readIntBE(cursor.skip(length), length);
    return Math.abs(units) < unitsEnd ? BigInt(units) : doubt();
  };
}
