import { type DataType, originOf, type Schema, sameType, typeIn } from "../../base/schema/data-type.ts";
import type { ErasedField } from "../../catalog/stream/erased-values.ts";
import { decodeValue, fieldAt, jsonField } from "../../sql/decode/decode-value.ts";
import { closeBracket } from "../../sql/live-decode/ascii.ts";
import { valueReader } from "../../sql/live-decode/readers.ts";
import { Scanner } from "../../sql/live-decode/scanner.ts";
import { Verdict } from "../../sql/live-decode/verdict.ts";
import { ident, quote } from "../../sql/text.ts";
import { isSpeltPlainly, pathWithin } from "./field-text.ts";

// Where a message has a list in a rule's field, each item is compared as the field itself would be. An item of another
// type is passed over.

/** A rule's field, if lists in it are searched. With several fields, every mix of their items would have to be hashed. */
export function listedField([only, other]: readonly ErasedField[]): ErasedField | undefined {
  if (!only || other || !isSpeltPlainly(only.type)) return undefined;
  const { origin } = only.type;
  return "path" in origin && origin.path.length > 0 ? only : undefined;
}

/** SQL for the texts of a JSON array's items. It is null for any other JSON. */
export function itemsSql(type: DataType, json: string): string {
  const item = `(${decodeValue(type, jsonField("_element"))})::VARCHAR`;
  return `CASE WHEN json_type(${json}) = 'ARRAY' THEN list_transform(json_extract(${json}, '$[*]'), lambda _element: ${item}) END`;
}

/** The live form of `itemsSql`, or "doubtful" if SQL must judge. JSON that is not an array is its own only item. */
export function liveItems(type: DataType): (json: string) => string[] | "doubtful" {
  const read = valueReader(type, "");
  return (json) => {
    const scanner = new Scanner(Buffer.from(json.startsWith("[") ? json : `[${json}]`));
    const items: string[] = [];
    for (let more = scanner.enter(closeBracket); more; more = scanner.hasMore(closeBracket)) {
      const start = scanner.at;
      try {
        const item = read(scanner);
        if (item !== null) items.push(String(item));
      } catch (thrown) {
        if (!(thrown instanceof Verdict)) throw thrown;
        if (thrown.outcome === "doubtful") return "doubtful";
        scanner.at = start;
        scanner.skipValue();
      }
    }
    return items;
  };
}

/** `itemsSql` for an accepted record, if a list column has the rule's field, or a struct or JSON column may. */
export function storedItemsSql(columns: Schema, fields: readonly ErasedField[]): string | undefined {
  const field = listedField(fields);
  if (!field) return undefined;
  for (const [name, type] of Object.entries(columns)) {
    const path = pathWithin(originOf(name, type), field);
    const items = path && memberItemsSql(ident(name), type, path, field.type);
    if (items !== undefined) return items;
  }
  return undefined;
}

function memberItemsSql(value: string, type: DataType, path: readonly string[], wanted: DataType): string | undefined {
  const [next, ...rest] = path;
  if (type.kind === "json") return itemsSql(wanted, fieldAt(value, path).json);
  if (next === undefined) {
    const isListOfWanted = type.kind === "list" && sameType({ ...type.item, nullable: true }, wanted);
    return isListOfWanted ? `(${value})::VARCHAR[]` : undefined;
  }
  const member = type.kind === "struct" ? typeIn(type.fields, next) : undefined;
  return member && memberItemsSql(`struct_extract(${value}, ${quote(next)})`, member, rest, wanted);
}
