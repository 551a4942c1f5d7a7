import type { DataType } from "../base/schema/data-type.ts";
import { isoText } from "./convert.ts";
import { ident } from "./text.ts";

/** A value as Continuum writes JSON: a time in ISO 8601, and a bigint or decimal as text. */
export function jsonSql(value: string, type: DataType): string {
  return `to_json(${printable(value, type, 0)})`;
}

function printable(value: string, type: DataType, depth: number): string {
  switch (type.kind) {
    case "timestamp":
      return isoText(value);
    case "bigint":
    case "decimal":
      return `(${value})::VARCHAR`;
    case "float":
      return `CASE WHEN isfinite(${value}) THEN ${value} END`;
    case "list":
      return `list_transform(${value}, lambda _v${depth}: ${printable(`_v${depth}`, type.item, depth + 1)})`;
    case "struct": {
      const fields = Object.entries(type.fields).map(
        ([name, field]) => `${ident(name)} := ${printable(`(${value}).${ident(name)}`, field, depth)}`,
      );
      return `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${fields}) END`;
    }
    default:
      return value;
  }
}
