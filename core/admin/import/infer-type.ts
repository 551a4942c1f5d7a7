import { limits } from "../../base/limits.ts";
import type { DataType } from "../../base/schema/data-type.ts";
import { decodeValue, fieldAt, jsonField } from "../../sql/decode/decode-value.ts";
import type { Session } from "../../sql/session.ts";
import type { Relation } from "../../sql/text.ts";
import { isNullWord } from "./normalise.ts";
import { plainNumber } from "./number-formats.ts";
import { namesIn } from "./read-json.ts";
import { looksLikeTime } from "./time-formats.ts";

export interface Sampled {
  /** One column, `j`, of JSON. */
  readonly values: Relation;
  readonly name: string;
  /** Its values are CSV cells: text that may stand for any type. */
  readonly cells: boolean;
  /** `ingest` will normalise it, so its times may be in any common format. */
  readonly isNormalised: boolean;
}

/** A value takes the first of these that it can be. */
const narrowestFirst = ["struct", "list", "boolean", "timestamp", "int", "bigint", "float", "string"] as const;
type Kind = (typeof narrowestFirst)[number];

/** An object with more names than this is a map, and not a record. */
const structFieldsMax = 100;
/** Names such as `event_time`, `ts` and `placedAt`. */
const timeName = /time|Time|TIME|(^|[_ ])(ts|at|on|date|epoch)$|[a-z](At|Ts|On|Date)$/;

/** The narrowest type that the decoder finds every sampled value to be. */
export async function inferType(sql: Session, sampled: Sampled, depth = 0): Promise<DataType> {
  const { cells } = sampled;
  const table = await sql.table(`(
    SELECT j, json_type(j) AS jsonType, txt, ${cells ? plainNumber("trim(txt)", undefined) : "txt"} AS num
    FROM (SELECT j, ${jsonField("j").text} AS txt FROM ${sampled.values}))`);
  const isPresent = cells ? `NOT ${isNullWord("trim(txt)")}` : "txt IS NOT NULL";
  const conditions = kindConditions(sampled);
  const countsByKind = narrowestFirst.map((kind) => `count(*) FILTER (${isPresent} AND (${conditions[kind]}))`);
  const [[present = 0, nonEmpty = 0, ...counts] = []] = await sql.numbers(
    `SELECT count(*) FILTER (${isPresent}), count(nullif(txt, '')), ${countsByKind} FROM ${table.name}`,
  );

  const kind = present === 0 ? "string" : narrowestFirst.find((_, at) => counts[at] === present);
  // In a column of text, a cell such as "NA" is a value.
  const withValue = cells && kind === "string" ? nonEmpty : present;
  const nullable = withValue < table.rows || table.rows === 0;
  if (kind === undefined) return { kind: "json", nullable };
  if (kind !== "struct" && kind !== "list") return { kind, nullable };
  if (depth >= limits.nestingMax) return { kind: "json", nullable };

  const parents = `(SELECT j FROM ${table.name} WHERE ${isPresent})`;
  const inferInner = (value: string, name: string): Promise<DataType> => {
    const values = `(SELECT ${value} AS j FROM ${parents})`;
    return inferType(sql, { values, name, cells: false, isNormalised: false }, depth + 1);
  };
  if (kind === "list")
    return { kind, item: await inferInner("unnest(json_extract(j, '$[*]'))", sampled.name), nullable };
  const names = await namesIn(sql, parents, structFieldsMax + 1);
  if (!canNameFields(names)) return { kind: "json", nullable };
  const fields: [string, DataType][] = [];
  for (const name of names) fields.push([name, await inferInner(fieldAt("j", [name]).json, name)]);
  return { kind, fields: Object.fromEntries(fields), nullable };
}

/** For each kind, whether a value can be one. `txt` is the value's text, and `num` is that as a plain number. */
function kindConditions({ name, cells, isNormalised }: Sampled): Record<Kind, string> {
  // A cell such as 01234 or +4930123 is a code, and would lose its first character as a number.
  const isNumber = cells
    ? "NOT regexp_matches(trim(txt), '^(0[0-9]|[+])')"
    : "jsonType IN ('BIGINT', 'UBIGINT', 'DOUBLE')";
  const isWhole = `${isNumber} AND regexp_full_match(num, '-?[0-9]+')`;
  const isTime = decodes("timestamp", cells ? "trim(txt)" : "txt");
  // A number is a time only if its name says so, since an id can be of the same size.
  const isTimeText = `jsonType = 'VARCHAR' AND NOT regexp_full_match(num, '[-0-9.]{1,7}|[0-9.]+') AND ${isTime}`;
  const isCommonFormat = isNormalised ? looksLikeTime("trim(txt)") : "false";
  return {
    struct: "jsonType = 'OBJECT'",
    list: "jsonType = 'ARRAY'",
    boolean: cells ? "lower(trim(txt)) IN ('true', 'false')" : "jsonType = 'BOOLEAN'",
    timestamp: `(${timeName.test(name) ? isTime : isTimeText}) OR ${isCommonFormat}`,
    int: `${isWhole} AND ${decodes("int", "num")}`,
    bigint: `${isWhole} AND ${decodes("bigint", "num")}`,
    // A float would round a whole number of 16 digits or more.
    float: `${isNumber} AND NOT regexp_full_match(num, '-?[0-9]{16,}') AND ${decodes("float", "num")}`,
    string: "jsonType IN ('VARCHAR', 'BIGINT', 'UBIGINT')",
  };
}

function decodes(kind: "int" | "bigint" | "float" | "timestamp", text: string): string {
  return `(${decodeValue({ kind, nullable: false }, { text, json: `to_json(${text})` })}) IS NOT NULL`;
}

/** A struct's fields must be few, usable as properties, and different in more than letter case. */
function canNameFields(names: readonly string[]): boolean {
  const usable = new Set(names.filter((name) => !/^$|^__proto__$|\0/.test(name)).map((name) => name.toLowerCase()));
  return names.length > 0 && names.length <= structFieldsMax && usable.size === names.length;
}
