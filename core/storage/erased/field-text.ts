import type { Value } from "../../base/live/values.ts";
import { type DataType, type Origin, originOf, type Schema, sameType, typeIn } from "../../base/schema/data-type.ts";
import type { ErasedField } from "../../catalog/stream/erased-values.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { declaredColumns } from "../../plan/stream-spec.ts";
import { decodeValue, fieldAt, jsonField } from "../../sql/decode/decode-value.ts";
import { liveKeyText } from "../../sql/expressions/key-text.ts";
import { bind, ident, keyText, quote, type Relation } from "../../sql/text.ts";

// What is hashed is one text for a rule's fields together. Each value has one spelling in it, whichever a message used.

/** Goes between the fields' texts. */
export const separator = "\x1f";

/** Text and integers are spelt as people write them, so they can be found in a message that doesn't decode. */
export function isSpeltPlainly({ kind }: DataType): boolean {
  return kind === "string" || kind === "int" || kind === "bigint";
}

/** The name under which a relation has a rule's field. */
export function slotOf(at: number): string {
  return `_value${at}`;
}

/** A rule's fields as columns that may be missing, each under the name of its slot. */
export function slotsOf(fields: readonly ErasedField[]): Schema {
  return Object.fromEntries(fields.map(({ type }, at) => [slotOf(at), { ...type, nullable: true }]));
}

/** The text of the fields' values, which by default are in their slots. It is null if any of them is. */
export function textSql(fields: readonly ErasedField[], values = fields.map((_, at) => slotOf(at))): string {
  const parts = fields.map(({ type }, at) => {
    const value = values[at] ?? "NULL";
    if (isSpeltPlainly(type)) return `(${value})::VARCHAR`;
    return bind("_part", value, `CASE WHEN _part IS NOT NULL THEN ${keyText({ _part: type }, ["_part"])} END`);
  });
  return `(${parts.join(` || ${quote(separator)} || `)})`;
}

/** The same for live values, which are at some positions of a row. */
export function liveText(
  fields: readonly ErasedField[],
  positions: readonly number[],
): (row: readonly Value[]) => string | undefined {
  const parts = fields.map(({ type }, at) => {
    const write = isSpeltPlainly(type) ? undefined : liveKeyText({ value: type }, ["value"]);
    return { position: positions[at] ?? 0, write };
  });
  return (row) => {
    let text: string | undefined;
    for (const { position, write } of parts) {
      const value = row[position] ?? null;
      if (value === null) return undefined;
      const part = write ? write([value]) : String(value);
      text = text === undefined ? part : text + separator + part;
    }
    return text;
  };
}

function isField(column: string, declared: DataType, { type }: ErasedField): boolean {
  return sameType(declared, type) && JSON.stringify(originOf(column, declared)) === JSON.stringify(type.origin);
}

/** The declared column that is exactly a field, if there is one. */
export function columnOfField(stream: StreamSpec, field: ErasedField): string | undefined {
  return Object.entries(declaredColumns(stream)).find(([name, type]) => isField(name, type, field))?.[0];
}

/** The text of the fields in a record with some columns, unless it takes the raw message to find one. */
export function storedTextSql(columns: Schema, fields: readonly ErasedField[]): string | undefined {
  const values = fields.flatMap((field) => storedFieldSql(columns, field) ?? []);
  return values.length === fields.length ? textSql(fields, values) : undefined;
}

/** SQL for a field of an accepted record, if it is a column or lies within a struct or JSON column. */
export function storedFieldSql(columns: Schema, field: ErasedField): string | undefined {
  for (const [name, type] of Object.entries(columns)) {
    if (isField(name, type, field)) return ident(name);
    const path = pathWithin(originOf(name, type), field);
    const within = path && memberSql(ident(name), type, path, field.type);
    if (within !== undefined) return within;
  }
  return undefined;
}

/** The way from a column to a field, if the field is the column or lies within it. */
export function pathWithin(column: Origin, { type: { origin: wanted } }: ErasedField): readonly string[] | undefined {
  if (!("path" in column && "path" in wanted) || column.part !== wanted.part) return undefined;
  return column.path.every((step, at) => step === wanted.path[at]) ? wanted.path.slice(column.path.length) : undefined;
}

function memberSql(value: string, type: DataType, path: readonly string[], wanted: DataType): string | undefined {
  const [next, ...rest] = path;
  if (type.kind === "json") return decodeValue(wanted, fieldAt(value, path));
  if (next === undefined) return sameType(type, wanted) ? value : undefined;
  const member = type.kind === "struct" ? typeIn(type.fields, next) : undefined;
  return member && memberSql(`struct_extract(${value}, ${quote(next)})`, member, rest, wanted);
}

/** The name under which `withFieldsOfMessages` gives a field as it was sent. */
export function jsonSlotOf(at: number): string {
  return `_json${at}`;
}

/** Adds the fields, in their slots, to what `messageTexts` gives. One that is missing or doesn't fit its type is null. */
export function withFieldsOfMessages(fields: readonly ErasedField[], texts: Relation): Relation {
  const found = fields.map((field, at) => `${jsonOf(field)} AS ${jsonSlotOf(at)}`);
  const values = fields.map(({ type }, at) => {
    const value = type.origin.part === "timestamp" ? "_logged" : decodeValue(type, jsonField(jsonSlotOf(at)));
    return `${value} AS ${slotOf(at)}`;
  });
  return `(SELECT *, ${values} FROM (SELECT *, ${found} FROM ${texts}))`;
}

function jsonOf({ type: { origin } }: ErasedField): string {
  const key = "coalesce(_key, try(decode(key)))";
  switch (origin.part) {
    case "value":
      return `try(${fieldAt("_text", origin.path).json})`;
    case "key":
      return origin.path.length === 0 ? `to_json(${key})` : fieldAt(`TRY_CAST(${key} AS JSON)`, origin.path).json;
    case "header":
      return fieldAt("_headers", [origin.name]).json;
    case "timestamp":
      return "NULL::JSON";
  }
}
