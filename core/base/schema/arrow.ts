import type * as Arrow from "apache-arrow";
import { type DataType, mapValues, type Schema } from "./data-type.ts";
import { type Row, toJson } from "./values.ts";

export function arrowType(arrow: typeof Arrow, type: DataType): Arrow.DataType {
  switch (type.kind) {
    case "string":
    case "decimal":
    case "json":
      return new arrow.Utf8();
    case "int":
    case "bigint":
      return new arrow.Int64();
    case "float":
      return new arrow.Float64();
    case "boolean":
      return new arrow.Bool();
    case "timestamp":
      return new arrow.TimestampMillisecond("UTC");
    case "list":
      return new arrow.List(new arrow.Field("item", arrowType(arrow, type.item), true));
    case "struct":
      return new arrow.Struct(
        Object.entries(type.fields).map(([name, field]) => new arrow.Field(name, arrowType(arrow, field), true)),
      );
  }
}

function toArrowValue(value: unknown, type: DataType): unknown {
  if (value === null || value === undefined) return null;
  switch (type.kind) {
    case "int":
      return BigInt(value as number);
    case "timestamp":
      return (value as Date).getTime();
    case "json":
      return toJson(value);
    case "list":
      return (value as unknown[]).map((item) => toArrowValue(item, type.item));
    case "struct":
      return mapValues(type.fields, (field, name) => toArrowValue((value as Row)[name], field));
    default:
      return value;
  }
}

function fromArrowValue(value: unknown, type: DataType): unknown {
  if (value === null || value === undefined) return null;
  if (type.kind === "json" && typeof value === "string") return JSON.parse(value);
  if (type.kind === "list") return Array.from(value as Iterable<unknown>, (item) => fromArrowValue(item, type.item));
  return type.kind === "struct"
    ? mapValues(type.fields, (field, name) => fromArrowValue((value as Row)[name], field))
    : value;
}

export function arrowVector(arrow: typeof Arrow, values: readonly unknown[], type: DataType): Arrow.Vector {
  return arrow.vectorFromArray(
    values.map((value) => toArrowValue(value, type)),
    arrowType(arrow, type),
  );
}

/** Ints are Int64, and decimals and JSON are text. Arrow is loaded on first use, since most runs never need it. */
export async function arrowTable(schema: Schema, rows: readonly Row[]): Promise<Arrow.Table> {
  const arrow = await import("apache-arrow");
  const vectors = mapValues(schema, (type, name) =>
    arrowVector(
      arrow,
      rows.map((row) => row[name]),
      type,
    ),
  );
  return new arrow.Table(vectors);
}

/** The rows of an Arrow table, or of an object with a sequence for each column. */
export function arrowRows(batch: unknown, schema: Schema): Row[] {
  const table = batch as Partial<Pick<Arrow.Table, "getChild">> & Record<string, Iterable<unknown> | undefined>;
  const columns = mapValues(schema, (_, name) =>
    Array.from((typeof table.getChild === "function" ? table.getChild(name) : table[name]) ?? []),
  );
  const length = Math.max(...Object.values(columns).map((column) => column.length));
  return Array.from({ length }, (_, at) =>
    mapValues(schema, (type, name) => fromArrowValue(columns[name]?.[at], type)),
  );
}
