import { limits } from "../../base/limits.ts";
import type { DataType } from "../../base/schema/data-type.ts";
import type { Session } from "../../sql/session.ts";
import type { Relation } from "../../sql/text.ts";
import { decodeValue, fieldAt, jsonField } from "../../storage/source/decode/decode-value.ts";
import { noValue } from "./normalise.ts";
import { plainNumber } from "./number-formats.ts";
import { namesIn } from "./read-json.ts";
import { looksLikeTime } from "./time-formats.ts";

export interface Sampled {
  /** One column, `j`, of JSON. */
  readonly values: Relation;
  readonly name: string;
  /** Its values are text that may stand for any type. */
  readonly cells: boolean;
  /** `ingest` will read it, so its times may be in any common spelling. */
  readonly isFromFile: boolean;
}

/** An object with more names than this is a map, and not a record. */
const structFieldsMax = 100;
const field = jsonField("j");
const timeName = /time|Time|TIME|(^|[_ ])(ts|at|on|date|epoch)$|[a-z](At|Ts|On|Date)$/;
const decodes = (kind: "int" | "bigint" | "float" | "timestamp", text: string): string =>
  `(${decodeValue({ kind, nullable: false }, { text, json: `to_json(${text})` })}) IS NOT NULL`;

/** The narrowest type that the decoder finds every sampled value to be. */
export async function inferType(sql: Session, sampled: Sampled, depth = 0): Promise<DataType> {
  const { name, cells, isFromFile } = sampled;
  const { name: table, rows } =
    await sql.table(`(SELECT j, json_type(j) AS k, t, ${cells ? plainNumber("trim(t)", undefined) : "t"} AS n
    FROM (SELECT j, ${field.text} AS t FROM ${sampled.values}))`);
  const isNumber = cells ? "NOT regexp_matches(trim(t), '^(0[0-9]|[+])')" : "k IN ('BIGINT', 'UBIGINT', 'DOUBLE')";
  const isWhole = `${isNumber} AND regexp_full_match(n, '-?[0-9]+')`;
  const isTime = decodes("timestamp", cells ? "trim(t)" : "t");
  // A number is a time only if its name says so, since an id can be of the same size.
  const asText = `k = 'VARCHAR' AND NOT regexp_full_match(n, '[-0-9.]{1,7}|[0-9.]+') AND ${isTime}`;
  const tests = {
    struct: "k = 'OBJECT'",
    list: "k = 'ARRAY'",
    boolean: cells ? "lower(trim(t)) IN ('true', 'false')" : "k = 'BOOLEAN'",
    timestamp: `(${timeName.test(name) ? isTime : asText}) OR ${isFromFile ? looksLikeTime("trim(t)") : "false"}`,
    int: `${isWhole} AND ${decodes("int", "n")}`,
    bigint: `${isWhole} AND ${decodes("bigint", "n")}`,
    float: `${isNumber} AND NOT regexp_full_match(n, '-?[0-9]{16,}') AND ${decodes("float", "n")}`,
    string: "k IN ('VARCHAR', 'BIGINT', 'UBIGINT')",
  } as const;
  const present = cells ? `lower(trim(t)) NOT IN ${noValue}` : "t IS NOT NULL";
  const [[given = 0, texts = 0, ...counts] = []] =
    await sql.numbers(`SELECT count(*) FILTER (${present}), count(nullif(t, '')),
    ${Object.values(tests).map((test) => `count(*) FILTER (${present} AND (${test}))`)} FROM ${table}`);
  const kind = given === 0 ? "string" : (Object.keys(tests) as (keyof typeof tests)[])[counts.indexOf(given)];
  const nullable = (cells && kind === "string" ? texts : given) < rows || rows === 0;
  const inner = (value: string, named: string): Promise<DataType> =>
    inferType(
      sql,
      { values: `(SELECT ${value} AS j FROM ${table} WHERE ${present})`, name: named, cells: false, isFromFile: false },
      depth + 1,
    );
  if (kind === undefined) return { kind: "json", nullable };
  if (kind !== "struct" && kind !== "list") return { kind, nullable };
  if (depth >= limits.nestingMax) return { kind: "json", nullable };
  if (kind === "list") return { kind, item: await inner(`unnest(json_extract(j, '$[*]'))`, name), nullable };
  const names = await namesIn(sql, `(SELECT j FROM ${table} WHERE ${present})`, structFieldsMax + 1);
  const usable = new Set(names.filter((it) => !/^$|^__proto__$|\0/.test(it)).map((it) => it.toLowerCase()));
  if (names.length === 0 || names.length > structFieldsMax || usable.size < names.length)
    return { kind: "json", nullable };
  const fields: [string, DataType][] = [];
  for (const key of names) fields.push([key, await inner(fieldAt("j", [key]).json, key)]);
  return { kind, fields: Object.fromEntries(fields), nullable };
}
