import type { DataType } from "../../base/schema/data-type.ts";
import { isReadableJson } from "../json-sql.ts";
import { bind, ident, quote, sqlType } from "../text.ts";
import { describeFault } from "./decode-reasons.ts";
import { repeatedName, sentRounded } from "./decode-suspects.ts";
import { decodePlainTimestamp, decodeTimestamp } from "./decode-timestamp.ts";

/** A value in a message, as SQL for its text and for its JSON. Both are null where it is missing or null. */
export interface Field {
  readonly text: string;
  /** The text cast to BIGINT, where that has been done already. */
  readonly integer?: string;
  /** Costs another parse, so it is used only where the text leaves doubt. */
  readonly json: string;
  /** The text that it was parsed from, and its name there. Only that still has every digit of a number. */
  readonly sent?: { readonly message: string; readonly name: string } | undefined;
}

export function jsonField(json: string): Field {
  return { text: `json_extract_string(${json}, '$')`, json };
}

export function fieldAt(json: string, path: readonly string[]): Field {
  const pointer = quote(path.map((name) => `/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`).join(""));
  return { text: `json_extract_string(${json}, ${pointer})`, json: `json_extract(${json}, ${pointer})` };
}

function memberOf({ json, sent }: Field, name: string): Field {
  return { ...fieldAt(json, [name]), sent: sent && { ...sent, name } };
}

/** A JSON number with a point or an exponent has been through a double, which keeps 15 digits. */
function wasRounded({ json, sent }: Field): string {
  return sent ? `CASE WHEN ${sentRounded(sent.message, sent.name)} THEN json_type(${json}) = 'DOUBLE' END` : "false";
}

function integerOf(type: DataType, field: Field): { cast: string; safe: string; isPlain: string } {
  const cast = field.integer ?? `TRY_CAST(${field.text} AS BIGINT)`;
  const safe = `${cast} BETWEEN -${Number.MAX_SAFE_INTEGER} AND ${Number.MAX_SAFE_INTEGER}`;
  return { cast, safe, isPlain: `${cast}::VARCHAR = ${field.text}${type.kind === "int" ? ` AND ${safe}` : ""}` };
}

/** What `decodeValue` gives, or null for a rare spelling, whose checks take long to plan. */
export function decodePlainValue(type: DataType, field: Field): string {
  if (type.kind === "timestamp") return decodePlainTimestamp(field.text, type);
  if (type.kind !== "int" && type.kind !== "bigint") return decodeValue(type, field);
  const { cast, isPlain } = integerOf(type, field);
  return `CASE WHEN ${isPlain} THEN ${cast} END`;
}

/** The field as `type`, or null unless it is exactly such a value. DuckDB's own casts would round 1.5 to 2. */
export function decodeValue(type: DataType, field: Field, depth = 0): string {
  const { text, json } = field;
  switch (type.kind) {
    case "string": {
      // An integer is its own text. A fraction, a boolean or an object would not come back as it was sent.
      const doubtful = `regexp_full_match(${text}, '(?s)[\\[{].*|true|false|-?[0-9]+[.eE][-+0-9eE]+')`;
      const isPlain = `ascii(${text}) BETWEEN 65 AND 90 OR (ascii(${text}) BETWEEN 97 AND 122 AND ${text} NOT IN ('true', 'false'))`;
      return `CASE WHEN ${isPlain} THEN ${text} WHEN NOT ${doubtful} THEN ${text} WHEN json_type(${json}) = 'VARCHAR' THEN ${text} END`;
    }
    case "int":
    case "bigint": {
      const { cast, safe, isPlain } = integerOf(type, field);
      const spelt = `regexp_full_match(${text}, '[-+]?[0-9]+(\\.0*)?') AND ${safe}`;
      return `CASE WHEN ${isPlain} THEN ${cast}
        WHEN ${text} IS NULL OR ${wasRounded(field)} THEN NULL WHEN ${spelt} THEN ${cast} END`;
    }
    case "float":
      return `CASE WHEN isfinite(TRY_CAST(${text} AS DOUBLE)) AND NOT contains(${text}, '_') THEN TRY_CAST(${text} AS DOUBLE) END`;
    case "decimal": {
      const cast = `TRY_CAST(${text} AS ${sqlType(type)})`;
      const plain = `regexp_full_match(${text}, '[-+]?[0-9]+(\\.[0-9]{0,${type.scale}}0*)?')`;
      const exponent = `regexp_full_match(${text}, '-?[0-9.]{1,16}[eE][-+]?[0-9]{1,2}') AND ${cast}::VARCHAR::DOUBLE = TRY_CAST(${text} AS DOUBLE)`;
      return `CASE WHEN ${wasRounded(field)} THEN NULL WHEN ${plain} THEN ${cast} WHEN ${exponent} THEN ${cast} END`;
    }
    case "boolean":
      return `CASE ${text} WHEN 'true' THEN true WHEN 'false' THEN false END`;
    case "timestamp":
      return decodeTimestamp(text, type);
    case "json":
      return `CASE WHEN ${text} IS NOT NULL AND ${isReadableJson(json)} THEN ${json} END`;
    case "list": {
      const item = { ...jsonField(`_j${depth}`), sent: field.sent };
      const pair = `struct_pack(v := ${decodeValue(type.item, item, depth + 1)}, absent := ${item.text} IS NULL)`;
      const pairs = `list_transform(json_extract(${json}, '$[*]'), lambda _j${depth}: ${pair})`;
      const faulty = `list_filter(_l${depth}, lambda _p: NOT ${isSound(type.item, "_p.v", "_p.absent")})`;
      const checked = `CASE WHEN len(${faulty}) = 0 THEN list_transform(_l${depth}, lambda _p: _p.v) END`;
      return `CASE WHEN json_type(${json}) = 'ARRAY' THEN ${bind(`_l${depth}`, pairs, checked)} END`;
    }
    case "struct": {
      const fields = Object.entries(type.fields).map(([name, inner]) => ({
        name: ident(name),
        inner,
        at: memberOf(field, name),
      }));
      const packed = `struct_pack(${fields.map(({ name, inner, at }) => `${name} := ${decodeValue(inner, at, depth + 1)}`)})`;
      const sound = fields.map(({ name, inner, at }) => isSound(inner, `_s${depth}.${name}`, `${at.text} IS NULL`));
      const checked = `CASE WHEN ${sound.join(" AND ")} THEN _s${depth} END`;
      return `CASE WHEN json_type(${json}) = 'OBJECT' AND ${repeatedName(json, Object.keys(type.fields))} IS NULL THEN ${bind(`_s${depth}`, packed, checked)} END`;
    }
  }
}

/** Whether a decoded value fits its column: it is not null, or was `absent` and may be. A JSON column takes null too. */
export function isSound(type: DataType, value: string, absent: string): string {
  return type.nullable || type.kind === "json" ? `(${value} IS NOT NULL OR ${absent})` : `(${value} IS NOT NULL)`;
}

/** Why a field is not sound, for `reasonFor` to put into words. It names the innermost column at fault. */
export function faultOf(name: string, type: DataType, field: Field): string {
  const inner =
    type.kind !== "struct"
      ? []
      : Object.entries(type.fields).map(([key, of]) => {
          const at = memberOf(field, key);
          const unsound = `json_type(${field.json}) = 'OBJECT' AND NOT ${isSound(of, `(${decodeValue(of, at)})`, `${at.text} IS NULL`)}`;
          return `WHEN ${unsound} THEN ${faultOf(`${name}.${key}`, of, at)}`;
        });
  const reason =
    type.kind === "struct" ? givenTwice(`${name}.`, field.json, Object.keys(type.fields)) : "NULL::VARCHAR";
  const own = describeFault(name, type, { ...field, wasRounded: wasRounded(field), reason });
  return inner.length === 0 ? own : `CASE ${inner.join(" ")} ELSE ${own} END`;
}

/** The reason to reject an object that gives one of these names twice, or null. */
export function givenTwice(prefix: string, json: string, names: readonly string[]): string {
  return `${quote(`The field "${prefix}`)} || ${repeatedName(json, names)} || '" is given twice.'`;
}
