import { decimalText, type Value } from "../../base/live/values.ts";
import { remembered } from "../../base/remembered.ts";
import type { DataType, Schema } from "../../base/schema/data-type.ts";
import { ident, sqlType } from "../../sql/text.ts";
import type { ParquetColumn, ParquetLeaf } from "./footer.ts";
import type { PlainColumn } from "./plain-column.ts";

/** In a leaf's path, the step from a list to each of its items. */
export const eachItem = -1;

/** A scalar within a row. Parquet stores the values of each leaf together. */
export interface Leaf {
  /** The way to it from a row's values. A step is the position of a column or field, or `eachItem`. */
  readonly path: readonly number[];
  readonly isInList: boolean;
  readonly isBoolean: boolean;
  /** Adds a value that is not null. A boolean takes a whole byte until its page is packed. */
  readonly add: (column: PlainColumn, value: Value) => void;
}

/** How a schema's rows are laid out in Parquet. */
export interface RowLayout {
  readonly columns: readonly ParquetColumn[];
  readonly leaves: readonly Leaf[];
  /** SQL for each column, with the schema's name and type. */
  readonly selected: readonly string[];
}

/** Names in the file are positions, so that no user's name can mean something to a Parquet reader. */
export const layoutOf = remembered((schema: Schema): RowLayout => {
  const entries = Object.entries(schema);
  return {
    columns: fieldColumns(schema),
    leaves: entries.flatMap(([, type], at) => leavesOf(type, [at])),
    selected: entries.map(
      ([name, type], at) => `${nameAt(at)}::${unnamedType(type)}::${sqlType(type)} AS ${ident(name)}`,
    ),
  };
});

const nameAt = (position: number): string => `_${position}`;

type Scalar = Pick<ParquetLeaf, "type" | "annotation"> & Pick<Leaf, "add">;

const addInt64: Leaf["add"] = (column, value) => column.addInt64(value as number);

function scalarOf(type: Exclude<DataType, { kind: "list" | "struct" }>): Scalar {
  switch (type.kind) {
    case "string":
    case "json":
      return { type: "BYTE_ARRAY", annotation: "text", add: (column, value) => column.addText(value as string) };
    case "decimal":
      return {
        type: "BYTE_ARRAY",
        annotation: "text",
        add: (column, value) => column.addText(decimalText(value as bigint, type.scale)),
      };
    case "int":
      return { type: "INT64", add: addInt64 };
    case "timestamp":
      return { type: "INT64", annotation: "utcMilliseconds", add: addInt64 };
    case "bigint":
      return { type: "INT64", add: (column, value) => column.addBigInt64(value as bigint) };
    case "float":
      return { type: "DOUBLE", add: (column, value) => column.addDouble(value as number) };
    case "boolean":
      return { type: "BOOLEAN", add: (column, value) => column.addByte(value ? 1 : 0) };
  }
}

function leavesOf(type: DataType, path: readonly number[]): Leaf[] {
  if (type.kind === "list") return leavesOf(type.item, [...path, eachItem]);
  if (type.kind === "struct") return Object.values(type.fields).flatMap((field, at) => leavesOf(field, [...path, at]));
  return [{ path, isInList: path.includes(eachItem), isBoolean: type.kind === "boolean", add: scalarOf(type).add }];
}

function fieldColumns(schema: Schema): ParquetColumn[] {
  return Object.values(schema).map((type, at) => columnOf(nameAt(at), type));
}

function columnOf(name: string, type: DataType): ParquetColumn {
  const repetition = "optional";
  if (type.kind === "struct") return { name, repetition, children: fieldColumns(type.fields) };
  if (type.kind === "list") {
    const items: ParquetColumn = { name: "list", repetition: "repeated", children: [columnOf("element", type.item)] };
    return { name, repetition, annotation: "list", children: [items] };
  }
  const { type: physicalType, annotation } = scalarOf(type);
  return { name, repetition, type: physicalType, annotation };
}

/** A cast between structs matches their fields by name. One that goes by way of a tuple matches them by position. */
function unnamedType(type: DataType): string {
  if (type.kind === "struct") return `TUPLE(${Object.values(type.fields).map(unnamedType)})`;
  return type.kind === "list" ? `${unnamedType(type.item)}[]` : sqlType(type);
}
