import { type Origin, originOf, type Schema } from "../schema/data-type.ts";
import { decodeValue, type Field, faultOf, fieldAt, isSound, jsonField } from "./decode-value.ts";
import { ident, quote, type Relation } from "./text.ts";

export const positions = ["_source", "_partition", "_offset"];

/**
 * Turns messages into a stream's columns, with `_reject` set to the reason for each that doesn't fit. No
 * message can fail the query. The input has a position, `_text`, `_key` (text), `_headers` (a JSON object),
 * `_logged`, `_dead` for a tombstone, `_refused` for a reason already found, and the `carried` columns.
 */
export function decodeSql(columns: Schema, messages: Relation, carried: readonly string[]): Relation {
  const all = Object.entries(columns).map(([name, type]) => ({ name, type, origin: originOf(name, type) }));
  // One parse gives every top-level field: as text where that is enough, and otherwise as JSON.
  const wanted = new Map<string, "VARCHAR" | "JSON">();
  for (const { type, origin } of all) {
    const [top, ...rest] = origin.part === "value" ? origin.path : [];
    const nested = rest.length > 0 || type.kind === "struct" || type.kind === "list" || type.kind === "json";
    if (top !== undefined) wanted.set(top, nested || wanted.get(top) === "JSON" ? "JSON" : "VARCHAR");
  }
  const fieldOf = (origin: Origin): Field => {
    switch (origin.part) {
      case "value": {
        const [top = "", ...rest] = origin.path;
        const parsed = `_parsed.${ident(top)}`;
        if (wanted.get(top) === "VARCHAR") return { text: parsed, json: fieldAt("_text", [top]).json };
        return rest.length > 0 ? fieldAt(parsed, rest) : jsonField(parsed);
      }
      case "key":
        return origin.path.length > 0
          ? fieldAt("TRY_CAST(_key AS JSON)", origin.path)
          : { text: "_key", json: "to_json(_key)" };
      case "header":
        return fieldAt("_headers", [origin.name]);
      case "timestamp":
        return { text: "_logged::VARCHAR", json: "to_json(_logged)" };
    }
  };
  const structure = JSON.stringify(Object.fromEntries(wanted));
  const parse = wanted.size > 0 ? `try(json_transform(_text, ${quote(structure)}))` : "true";
  const values = all.map(({ name, type, origin }) => {
    const value = origin.part === "timestamp" ? "_logged" : decodeValue(type, fieldOf(origin));
    return `${value} AS ${ident(name)}`;
  });
  const faults = all.map(({ name, type, origin }) => {
    const field = fieldOf(origin);
    return `WHEN NOT ${isSound(type, ident(name), `${field.text} IS NULL`)} THEN ${faultOf(name, type, field)}`;
  });
  const unreadable = `WHEN _text IS NULL THEN 'The value is not UTF-8 text.' WHEN _text = '' THEN 'The value is empty.'
    WHEN _parsed IS NULL THEN CASE WHEN json_valid(_text) THEN 'The value is not a JSON object.' ELSE 'The value is not valid JSON.' END
    WHEN NOT starts_with(_text, '{') AND try(json_type(_text)) <> 'OBJECT' THEN 'The value is not a JSON object.'`;
  const reject = `CASE WHEN _dead THEN NULL WHEN _refused IS NOT NULL THEN _refused ${wanted.size > 0 ? unreadable : ""} ${faults.join(" ")} END`;
  return `(SELECT ${[...all.map(({ name }) => ident(name)), ...positions, "_dead", ...carried]}, ${reject} AS _reject
    FROM (SELECT *, ${values} FROM (SELECT *, ${parse} AS _parsed FROM ${messages})))`;
}
