import { type DataType, describeType, type TimestampOptions } from "../schema/data-type.ts";
import { timestampRange } from "../time/instant.ts";
import { floorTo } from "./expr-sql.ts";
import { ident, micros, quote, sqlType } from "./text.ts";

/** A value in a message, as SQL for its text and for its JSON. Both are null where it is missing or null. */
export interface Field {
  readonly text: string;
  /** Costs another parse, so it is used only where the text leaves doubt. */
  readonly json: string;
}

export function jsonField(json: string): Field {
  return { text: `json_extract_string(${json}, '$')`, json };
}

export function fieldAt(json: string, path: readonly string[]): Field {
  const pointer = quote(path.map((name) => `/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`).join(""));
  return { text: `json_extract_string(${json}, ${pointer})`, json: `json_extract(${json}, ${pointer})` };
}

/** The field as `type`, or null unless it is exactly such a value. DuckDB's own casts would round 1.5 to 2. */
export function decodeValue(type: DataType, field: Field, depth = 0): string {
  const { text, json } = field;
  switch (type.kind) {
    case "string": {
      // An integer is its own text. A fraction, a boolean or an object would not come back as it was sent.
      const doubtful = `regexp_full_match(${text}, '(?s)[\\[{].*|true|false|-?[0-9]+[.eE][-+0-9eE]+')`;
      return `CASE WHEN NOT ${doubtful} THEN ${text} WHEN json_type(${json}) = 'VARCHAR' THEN ${text} END`;
    }
    case "int":
    case "bigint": {
      const cast = `TRY_CAST(${text} AS BIGINT)`;
      const safe = `${cast} BETWEEN -${Number.MAX_SAFE_INTEGER} AND ${Number.MAX_SAFE_INTEGER}`;
      const spelt = `regexp_full_match(${text}, '[-+]?[0-9]+(\\.0*)?') AND ${safe}`;
      return `CASE WHEN ${cast}::VARCHAR = ${text}${type.kind === "int" ? ` AND ${safe}` : ""} THEN ${cast} WHEN ${spelt} THEN ${cast} END`;
    }
    case "float":
      return `CASE WHEN isfinite(TRY_CAST(${text} AS DOUBLE)) THEN TRY_CAST(${text} AS DOUBLE) END`;
    case "decimal": {
      const cast = `TRY_CAST(${text} AS ${sqlType(type)})`;
      const plain = `regexp_full_match(${text}, '[-+]?[0-9]+(\\.[0-9]{0,${type.scale}}0*)?')`;
      const exponent = `regexp_full_match(${text}, '-?[0-9.]+[eE][-+]?[0-9]+') AND ${cast}::VARCHAR::DOUBLE = TRY_CAST(${text} AS DOUBLE)`;
      // A JSON number with a fraction has been through a double, which keeps 15 digits.
      const rounded = `strlen(${text}) > 16 AND json_type(${json}) = 'DOUBLE' AND strlen(trim(replace(${text}, '.', ''), '-0')) > 15`;
      return `CASE WHEN ${rounded} THEN NULL WHEN ${plain} THEN ${cast} WHEN ${exponent} THEN ${cast} END`;
    }
    case "boolean":
      return `CASE ${text} WHEN 'true' THEN true WHEN 'false' THEN false END`;
    case "timestamp":
      return decodeTimestamp(text, type);
    case "json":
      return `CASE WHEN ${text} IS NOT NULL THEN ${json} END`;
    case "list": {
      const item = jsonField(`_j${depth}`);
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
        at: fieldAt(json, [name]),
      }));
      const packed = `struct_pack(${fields.map(({ name, inner, at }) => `${name} := ${decodeValue(inner, at, depth + 1)}`)})`;
      const sound = fields.map(({ name, inner, at }) => isSound(inner, `_s${depth}.${name}`, `${at.text} IS NULL`));
      const checked = `CASE WHEN ${sound.join(" AND ")} THEN _s${depth} END`;
      return `CASE WHEN json_type(${json}) = 'OBJECT' THEN ${bind(`_s${depth}`, packed, checked)} END`;
    }
  }
}

/** Names a value, so that the text of nested types doesn't double at each level. */
function bind(name: string, value: string, body: string): string {
  return `list_transform([${value}], lambda ${name}: ${body})[1]`;
}

/** JSON's own null is a JSON value. */
export function isSound(type: DataType, value: string, absent: string): string {
  return type.nullable || type.kind === "json" ? `(${value} IS NOT NULL OR ${absent})` : `(${value} IS NOT NULL)`;
}

/** Why a field is not sound, naming the innermost column at fault. */
export function faultOf(name: string, type: DataType, field: Field): string {
  const inner =
    type.kind !== "struct"
      ? []
      : Object.entries(type.fields).map(([key, of]) => {
          const at = fieldAt(field.json, [key]);
          const unsound = `json_type(${field.json}) = 'OBJECT' AND NOT ${isSound(of, `(${decodeValue(of, at)})`, `${at.text} IS NULL`)}`;
          return `WHEN ${unsound} THEN ${faultOf(`${name}.${key}`, of, at)}`;
        });
  const missing = quote(`Column "${name}" is missing or null, and is not declared .nullable().`);
  const wrong = `${quote(`Column "${name}" is ${describeType(type)}, and `)} || left(${field.json}::VARCHAR, 80) || ${quote(` is not${hintFor(type)}.`)}`;
  return `CASE WHEN ${field.text} IS NULL THEN ${missing} ${inner.join(" ")} ELSE ${wrong} END`;
}

function hintFor(type: DataType): string {
  if (type.kind === "int")
    return ": an int is a whole number of at most 2^53 - 1; consider t.bigint(), t.decimal() or t.float()";
  if (type.kind === "decimal") return ": it must fit with no rounding, and be sent as text if it has over 15 digits";
  if (type.kind !== "timestamp") return "";
  return ": write ISO 8601, or say how to read it with t.timestamp({ unit }) for a number or t.timestamp({ format, zone }) for text";
}

const microsIn = { s: "1000000", ms: "1000", us: "1", ns: "0.001" } as const;

function decodeTimestamp(text: string, { unit, format, zone }: TimestampOptions): string {
  const local = (timestamp: string): string => (zone ? `timezone(${quote(zone)}, ${timestamp})` : timestamp);
  const withOffset = `epoch_us(TRY_CAST(${text} AS TIMESTAMPTZ))`;
  const iso = zone
    ? `CASE WHEN regexp_full_match(${text}, '.{10}([T ][0-9:.]+)?') THEN epoch_us(${local(`TRY_CAST(${text} AS TIMESTAMP)`)}) ELSE ${withOffset} END`
    : withOffset;
  const integer = `TRY_CAST(${text} AS BIGINT)`;
  const number = `TRY_CAST(${text} AS DECIMAL(29, 9))`;
  const scaled = (of: keyof typeof microsIn): string =>
    `TRY_CAST(floor(${number}::DECIMAL(38, 9) * ${microsIn[of]}) AS BIGINT)`;
  // These sizes are the years 1973 to 2286 in one unit, and far outside them in every other.
  const bySize = (["s", "ms", "us", "ns"] as const).map(
    (of, at) =>
      `WHEN ${number} >= 1${"0".repeat(8 + 3 * at)} AND ${number} < 1${"0".repeat(10 + 3 * at)} THEN ${scaled(of)}`,
  );
  const wholeMs = `WHEN strlen(${text}) = 13 AND ${integer}::VARCHAR = ${text} AND ${integer} > 0 THEN ${integer} * 1000`;
  const parsed = `try_strptime(${text}, ${quote(format ?? "")})`;
  const time = `CASE ${format ? `WHEN ${parsed} IS NOT NULL THEN epoch_us(${/%[zZ]/.test(format) ? parsed : local(parsed)})` : ""}
    WHEN ${text} LIKE '____-__-__%' THEN ${iso} ${unit === undefined || unit === "ms" ? wholeMs : ""}
    WHEN NOT regexp_full_match(${text}, '-?[0-9]+(\\.[0-9]+)?') THEN NULL
    ${unit ? `ELSE ${scaled(unit)}` : bySize.join(" ")} END`;
  const inRange = `_us >= ${micros(timestampRange.from)} AND _us < ${micros(timestampRange.to)}`;
  return bind("_us", time, `CASE WHEN ${inRange} THEN make_timestamptz(${floorTo("_us", 1)}) END`);
}
