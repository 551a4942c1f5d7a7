import { limits } from "../base/limits.ts";
import type { DataType } from "../base/schema/data-type.ts";
import { isoText } from "./convert.ts";
import { ident, quote } from "./text.ts";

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
    case "string":
    case "int":
    case "boolean":
    case "json":
      return value;
  }
}

const jsonString = String.raw`"(?:[^"\\]|\\.)*"`;

/** Matches NaN, infinity, and exponents over 308, which is the largest that a double has. */
const notFinite = String.raw`(?i)nan|inf|[0-9]e\+?0*(?:309|3[1-9][0-9]|[4-9][0-9]{2}|[1-9][0-9]{3})`;

/** Matches balanced brackets, written as < and >, that nest no deeper than the limit. */
const shallow = `${"(?:<".repeat(limits.jsonNestingMax)}${">)*".repeat(limits.jsonNestingMax)}`;

/** Whether JavaScript can read a JSON value: its numbers are finite, and it doesn't nest too deep. */
export function isReadableJson(json: string): string {
  const bare = `regexp_replace(${json}, ${quote(jsonString)}, '', 'g')`;
  const brackets = `translate(regexp_replace(${bare}, '[^\\[\\]{}]+', '', 'g'), '[{]}', '<<>>')`;
  return `CASE WHEN regexp_matches(${json}, '${notFinite}') AND regexp_matches(${bare}, '${notFinite}') THEN false
    WHEN strlen(${json}) <= ${2 * limits.jsonNestingMax} THEN true ELSE regexp_full_match(${brackets}, '${shallow}') END`;
}
