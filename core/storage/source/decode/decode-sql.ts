import { type DataType, isScalar, type Origin, originOf, type Schema } from "../../../base/schema/data-type.ts";
import { reasonFor } from "../../../sql/decode/decode-reasons.ts";
import { unparsedReason } from "../../../sql/decode/decode-suspects.ts";
import {
  decodePlainValue,
  decodeValue,
  type Field,
  faultOf,
  fieldAt,
  givenTwice,
  isSound,
  jsonField,
} from "../../../sql/decode/decode-value.ts";
import { ident, quote, type Relation } from "../../../sql/text.ts";

export const positions = ["_source", "_partition", "_offset"];

/** A stream's column, and where in a message it comes from. */
interface Column {
  readonly name: string;
  readonly type: DataType;
  readonly origin: Origin;
}

/** The top-level fields of a message's value that one parse extracts, and the type that each is extracted as. */
type TopFields = ReadonlyMap<string, "VARCHAR" | "JSON">;

const keyJson = "TRY_CAST(_key AS JSON)";
const topInteger = (name: string): string => ident(`_integer ${name}`);
const topField = (name: string): string => ident(`_field ${name}`);

/**
 * Turns messages into a stream's columns, with `_reject` set to the reason for each that doesn't fit. No
 * message can fail the query. The input has a position, `_text`, `_key` (text), `_headers` (a JSON object),
 * `_logged`, `_dead` for a tombstone, `_refused` for a reason already found, and the `carried` columns.
 * Reasons and rare spellings are most of the query's text, and slow to plan. Unless `explained`, a message that needs
 * either gets an empty reason, and must be decoded again.
 */
export function decodeSql(columns: Schema, messages: Relation, carried: readonly string[], explained = true): Relation {
  const all = Object.entries(columns).map(([name, type]) => ({ name, type, origin: originOf(name, type) }));
  const wanted = topFields(all);
  const strict = !explained && canParseStrictly(all, wanted);
  const decoded = explained ? decodeValue : decodePlainValue;
  const values = all.map(({ name, type, origin }) => {
    const value = origin.part === "timestamp" ? "_logged" : decoded(type, fieldOf(type, origin, wanted));
    return `${value} AS ${ident(name)}`;
  });
  const faults = `${wholeFaults(all, wanted, explained, strict)} ${columnFaults(all, wanted, explained, carried.includes("_unchanged"))}`;
  const reject = `CASE WHEN _dead THEN NULL WHEN _refused IS NOT NULL THEN _refused ${faults} END`;
  return `(SELECT ${[...all.map(({ name }) => ident(name)), ...positions, "_dead", ...carried]}, ${reject} AS _reject
    FROM (SELECT *, ${values} FROM ${withTopFields(messages, wanted, strict)}))`;
}

/**
 * A strict parse fails on a missing or repeated name, which saves parsing again to count them. Failing is slow, so it
 * is used only where either would make a reject anyway.
 */
function canParseStrictly(all: readonly Column[], wanted: TopFields): boolean {
  const isRequiredOrElsewhere = ({ type, origin }: Column): boolean =>
    origin.part !== "value" || (wanted.has(origin.path[0] ?? "") && !type.nullable && type.kind !== "json");
  return wanted.size > 0 && all.every(isRequiredOrElsewhere);
}

/** Parses each message's value once, and adds its top fields, `_isParsed` and, unless `strict`, all of its `_names`. */
function withTopFields(messages: Relation, wanted: TopFields, strict: boolean): Relation {
  // A struct can't be empty, so with no wanted fields we ask for one that is never used.
  const structure = JSON.stringify(wanted.size > 0 ? Object.fromEntries(wanted) : { _: "JSON" });
  const parse = `try(json_transform${strict ? "_strict" : ""}(_text, ${quote(structure)}))`;
  // The fields are taken out of the struct once, since each mention of a wide struct is slow to plan.
  const fields = [...wanted.keys()].map((name) => `_parsed.${ident(name)} AS ${topField(name)}`);
  const marks = [
    "_parsed IS NOT NULL AS _isParsed",
    ...(strict ? [] : ["CASE WHEN _parsed IS NOT NULL THEN json_keys(_text) END AS _names"]),
    // Integers are cast here, since within a CASE DuckDB would cast again at each mention.
    ...[...wanted].flatMap(([name, as]) =>
      as === "VARCHAR" ? [`TRY_CAST(_parsed.${ident(name)} AS BIGINT) AS ${topInteger(name)}`] : [],
    ),
  ];
  return `(SELECT * EXCLUDE (_parsed), ${[...fields, ...marks]} FROM (SELECT *, ${parse} AS _parsed FROM ${messages}))`;
}

/** The last clauses of the CASE for `_reject`: they find the first column whose value doesn't fit. */
function columnFaults(all: readonly Column[], wanted: TopFields, explained: boolean, mayBeUnchanged: boolean): string {
  const faults = all.map(({ name, type, origin }) => {
    const field = fieldOf(type, origin, wanted);
    // A database's change has no value for a column that it lists as `_unchanged`.
    const isGiven = mayBeUnchanged ? `list_contains(_unchanged, ${quote(name)}) IS NOT true AND` : "";
    return `WHEN ${isGiven} NOT ${isSound(type, ident(name), `${field.text} IS NULL`)} THEN ${explained ? faultOf(name, type, field) : "''"}`;
  });
  return explained ? `ELSE ${reasonFor(`CASE ${faults.join(" ")} END`)}` : faults.join(" ");
}

/** One parse gives these fields: as text where that is enough, and otherwise as JSON. */
function topFields(all: readonly Column[]): TopFields {
  const wanted = new Map<string, "VARCHAR" | "JSON">();
  const spellings = new Map<string, string>();
  for (const { type, origin } of all) {
    const [top, ...rest] = origin.part === "value" ? origin.path : [];
    // They become a struct's names, which can't be empty or differ only in case. Others are parsed singly.
    if (!top || (spellings.get(top.toLowerCase()) ?? top) !== top) continue;
    spellings.set(top.toLowerCase(), top);
    wanted.set(top, rest.length > 0 || !isScalar(type) || wanted.get(top) === "JSON" ? "JSON" : "VARCHAR");
  }
  return wanted;
}

/** SQL for the part of a message that a column comes from. */
function fieldOf(type: DataType, origin: Origin, wanted: TopFields): Field {
  const whole = (text: string): Field => ({
    text,
    json: isScalar(type) ? `to_json(${text})` : `TRY_CAST(${text} AS JSON)`,
    sent: isScalar(type) ? undefined : { message: `('"":' || ${text})`, name: "" },
  });
  switch (origin.part) {
    case "value": {
      const [top = "", ...rest] = origin.path;
      const parsed = topField(top);
      const sent = { message: "_text", name: rest.at(-1) ?? top };
      const alone = fieldAt("CASE WHEN _isParsed THEN _text END", origin.path);
      if (wanted.get(top) === "JSON") return { ...(rest.length > 0 ? fieldAt(parsed, rest) : jsonField(parsed)), sent };
      return wanted.has(top) ? { text: parsed, integer: topInteger(top), json: alone.json, sent } : { ...alone, sent };
    }
    case "key": {
      const name = origin.path.at(-1);
      return name === undefined ? whole("_key") : { ...fieldAt(keyJson, origin.path), sent: { message: "_key", name } };
    }
    case "header":
      return whole(fieldAt("_headers", [origin.name]).text);
    case "timestamp":
      return { text: "_logged::VARCHAR", json: "to_json(_logged)" };
  }
}

/** The WHEN clauses for a value or key that can't be taken apart, whatever its fields hold. */
function wholeFaults(all: readonly Column[], wanted: TopFields, explained: boolean, strict: boolean): string {
  const inside = (part: "value" | "key"): { name: string; path: readonly string[] }[] =>
    all.flatMap(({ name, origin }) => (origin.part === part && origin.path.length > 0 ? [{ name, ...origin }] : []));
  const inValue = inside("value");
  const inKey = inside("key");
  const value = explained
    ? `WHEN _text IS NULL THEN 'The value is not UTF-8 text.' WHEN _text = '' THEN 'The value is empty.'
      WHEN NOT _isParsed THEN ${unparsedReason("_text")}
      WHEN NOT starts_with(_text, '{') AND try(json_type(_text)) <> 'OBJECT' THEN 'The value is not a JSON object.'`
    : "WHEN NOT _isParsed OR NOT starts_with(_text, '{') THEN ''";
  const key = `WHEN _key IS NOT NULL AND coalesce(json_type(${keyJson}), '') NOT IN ('OBJECT', 'ARRAY', 'NULL')
    THEN ${quote(`Column "${inKey[0]?.name}" comes from a field of the key, which is not a JSON object.`)}`;
  return [
    ...(inValue.length > 0
      ? [value, explained || strict ? repeats("_text", inValue, strict ? 1 : 0) : quickRepeats(inValue, wanted)]
      : []),
    ...(inKey.length > 0 ? [key, repeats(keyJson, inKey)] : []),
  ].join(" ");
}

/** A WHEN clause for a name that is given twice, anywhere on the way to a column. */
function repeats(json: string, columns: readonly { readonly path: readonly string[] }[], depthMin = 0): string {
  const objects = new Map<string, { path: string[]; names: Set<string> }>();
  for (const { path } of columns) {
    for (const [depth, name] of path.entries()) {
      const object = objects.get(JSON.stringify(path.slice(0, depth))) ?? {
        path: path.slice(0, depth),
        names: new Set(),
      };
      objects.set(JSON.stringify(object.path), object);
      object.names.add(name);
    }
  }
  const reasons = [...objects.values()]
    .filter(({ path }) => path.length >= depthMin)
    .map(({ path, names }) =>
      givenTwice([...path, ""].join("."), path.length > 0 ? fieldAt(json, path).json : json, [...names]),
    );
  return reasons.length === 0 ? "" : `WHEN coalesce(${reasons}) IS NOT NULL THEN coalesce(${reasons})`;
}

/** The same by counting the top level's names. A message with the wanted fields and no others needs only a length. */
function quickRepeats(columns: readonly { readonly path: readonly string[] }[], wanted: TopFields): string {
  const names = [...new Set(columns.map(({ path: [top = ""] }) => top))];
  const isPresent = (name: string): string =>
    `CASE WHEN ${wanted.has(name) ? topField(name) : "NULL"} IS NOT NULL THEN 1 ELSE list_contains(_names, ${quote(name)})::INTEGER END`;
  const present = sumOf(names.map(isPresent));
  const given = `len(list_filter(_names, lambda _k: _k IN (${names.map(quote)})))`;
  return `WHEN CASE WHEN len(_names) > ${present} THEN ${given} > ${present} END THEN '' ${repeats("_text", columns, 1)}`;
}

/** A sum as a balanced tree, since DuckDB limits an expression's depth. */
function sumOf(terms: readonly string[]): string {
  const half = terms.length >> 1;
  return half === 0 ? (terms[0] ?? "0") : `(${sumOf(terms.slice(0, half))} + ${sumOf(terms.slice(half))})`;
}
