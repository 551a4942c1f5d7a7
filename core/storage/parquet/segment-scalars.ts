import type { Value } from "../../base/live/values.ts";
import type { DataType } from "../../base/schema/data-type.ts";
import { fixedBytes, type ParquetLeaf } from "./footer.ts";
import type { PlainColumn } from "./plain-column.ts";

export type ScalarType = Exclude<DataType, { kind: "list" | "struct" }>;

export function isFlat(type: DataType): type is ScalarType {
  return type.kind !== "list" && type.kind !== "struct";
}

const int32DigitsMax = 9;
const int64DigitsMax = 18;

/** A column as a segment has it. These are the types that DuckDB writes too, and that Iceberg asks for. */
export function segmentLeaf(name: string, type: ScalarType): ParquetLeaf {
  const named = { name, repetition: "optional" } as const;
  switch (type.kind) {
    case "string":
      return { ...named, type: "BYTE_ARRAY", annotation: "text" };
    case "json":
      return { ...named, type: "BYTE_ARRAY", annotation: "json" };
    case "int":
    case "bigint":
      return { ...named, type: "INT64" };
    case "timestamp":
      return { ...named, type: "INT64", annotation: "utcMicroseconds" };
    case "float":
      return { ...named, type: "DOUBLE" };
    case "boolean":
      return { ...named, type: "BOOLEAN" };
    case "decimal": {
      const { precision, scale } = type;
      const wider = precision <= int64DigitsMax ? "INT64" : "FIXED_LEN_BYTE_ARRAY";
      return { ...named, type: precision <= int32DigitsMax ? "INT32" : wider, decimal: { precision, scale } };
    }
  }
}

/** Adds a value that is not null, in PLAIN. A boolean takes a whole byte until its page is packed. */
export type AddValue = (page: PlainColumn, value: Value) => void;

/** For the types whose live values are a text, a float, a boolean or a bigint. */
export const addersByType: Readonly<Record<ParquetLeaf["type"], AddValue>> = {
  BYTE_ARRAY: (page, value) => page.addText(value as string),
  DOUBLE: (page, value) => page.addDouble(value as number),
  BOOLEAN: (page, value) => page.addByte(value ? 1 : 0),
  INT32: (page, value) => page.addInt32(Number(value)),
  INT64: (page, value) => page.addBigInt64(value as bigint),
  FIXED_LEN_BYTE_ARRAY(page, value) {
    const at = page.extend(fixedBytes);
    page.view.setBigInt64(at, (value as bigint) >> 64n);
    page.view.setBigUint64(at + fixedBytes / 2, value as bigint);
  },
};
