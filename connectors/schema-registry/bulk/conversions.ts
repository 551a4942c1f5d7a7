import type { Value } from "../../../core/base/live/values.ts";
import type { DataType } from "../../../core/base/schema/data-type.ts";
import { timestampRange } from "../../../core/base/time/instant.ts";
import { exactIntegerJson, floatJson } from "../scalar-json.ts";
import { doubt, type Fill, type PayloadCursor } from "./payload-cursor.ts";
import type { Absence, Column } from "./target.ts";

// How a scalar of Avro or Protobuf becomes a column's value. The usual pairs of types need no conversion. For any other, that
// one value is written as JSON, and read by the column's own rules.

export function fromJson({ output }: PayloadCursor, type: DataType): (json: string) => Value {
  const read = output.jsonReader(type);
  return (json) => {
    const value = read(json);
    return value === undefined ? doubt() : value;
  };
}

/** For JSON that the schema gives. It is read when it is first needed, since the column may not take it. */
export function constant(read: (json: string) => Value, json: string): () => Value {
  let value: Value | undefined;
  return () => {
    if (value === undefined) value = read(json);
    return value;
  };
}

export function fromInteger(cursor: PayloadCursor, type: DataType): (value: number | bigint) => Value {
  const read = fromJson(cursor, type);
  const inGeneral = (value: number | bigint): Value => read(exactIntegerJson(value));
  if (type.kind === "int" || type.kind === "float")
    return (value) => (typeof value === "number" ? value : inGeneral(value));
  if (type.kind === "bigint") return (value) => (value < 2n ** 63n ? BigInt(value) : inGeneral(value));
  return inGeneral;
}

/** Past this size, a column doesn't take every double as it is. */
const plainDoubleMax = 1e21;

export function fromDouble(cursor: PayloadCursor, type: DataType): (value: number) => Value {
  const read = fromJson(cursor, type);
  // Adding zero turns -0 into 0, as its JSON does.
  return (value) => (type.kind === "float" && Math.abs(value) < plainDoubleMax ? value + 0 : read(floatJson(value)));
}

export function fromBoolean(cursor: PayloadCursor, type: DataType): (value: boolean) => Value {
  const read = fromJson(cursor, type);
  return type.kind === "boolean" ? (value) => value : (value) => read(String(value));
}

export function checkedTime(ms: number): number {
  return ms >= timestampRange.from && ms < timestampRange.to ? ms : doubt();
}

/** `takeLength` takes what comes before the text. */
export function textFill(cursor: PayloadCursor, { slot, type }: Column, takeLength: () => number): Fill {
  const { bytes, output } = cursor;
  const read = fromJson(cursor, type);
  const isString = type.kind === "string";
  return (row) => {
    const start = cursor.skipText(takeLength());
    if (isString && row === output.values) {
      output.setText(slot, start, cursor.at - start);
      return;
    }
    const text = bytes.toString("utf8", start, cursor.at);
    row[slot] = isString ? text : read(JSON.stringify(text));
  };
}

export function absenceFill(cursor: PayloadCursor, absence: Absence): Fill {
  if (absence.kind !== "default") return absence.kind === "doubt" ? doubt : () => {};
  const { column, json } = absence;
  const value = constant(fromJson(cursor, column.type), json);
  return (row) => {
    cursor.countJson(json.length);
    row[column.slot] = value();
  };
}
