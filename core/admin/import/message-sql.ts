import { type RemovalLayout, removalLayout } from "../../plan/removal-layout.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { decodeValue, jsonField } from "../../sql/decode/decode-value.ts";
import { jsonSql } from "../../sql/json-sql.ts";
import { quote, type Relation } from "../../sql/text.ts";
import type { NormalisedColumn } from "./normalise.ts";
import type { Records } from "./records.ts";

/** SQL for a value, and where it goes in a JSON object. */
type Placed = readonly [path: readonly string[], value: string];
type TextHeader = readonly [name: string, value: string];

/**
 * Some records as messages, with each column where the stream looks for it: `loggedAt`, `key`, `value` and
 * `headers`, beside `_row`, `_line`, `_malformed` and `_undated`. `routing` has the columns that make their keys, and
 * `fixedHeaders` are given to each of them.
 */
export function messageSql(
  records: Records,
  columns: readonly NormalisedColumn[],
  slice: Relation,
  routing: RemovalLayout["fields"],
  fixedHeaders: readonly TextHeader[],
): Relation {
  const { malformed } = records;
  const wellFormed = valueSql(records, columns);
  // A malformed row goes in as a JSON string. That keeps it whole, and no decoder will take its cells for the wrong columns.
  const value = malformed
    ? `CASE WHEN (${malformed.reason}) IS NULL THEN ${wellFormed} ELSE to_json(${malformed.text})::VARCHAR END`
    : wellFormed;
  const keyed = columns.flatMap((it): Placed[] => (it.origin.part === "key" ? [[it.origin.path, it.value]] : []));
  const routed = routing.flatMap(({ column, path }) =>
    columns.filter(({ name }) => name === column).map((it): Placed => [path, jsonSql(decoded(it), it.type)]),
  );
  const keys = [
    ...(keyed.length > 0 ? [textOf(objectOf(keyed))] : []),
    ...(routed.length > 0 ? [textOf(objectOf(routed))] : []),
  ];
  const logged = columns.find(({ origin }) => origin.part === "timestamp");
  return `(SELECT _row, _line, ${malformed?.reason ?? "NULL::VARCHAR"} AS _malformed,
    ${logged ? decoded(logged) : "NULL::TIMESTAMPTZ"} AS "loggedAt", ${logged ? '"loggedAt" IS NULL' : "false"} AS _undated,
    encode(coalesce(${[...keys, "NULL::VARCHAR"]})) AS key, encode(${value}) AS value, ${headersSql(columns, fixedHeaders)} AS headers
    FROM ${slice})`;
}

/** The columns of the messages' keys: the one that `key` names, or else a table's key. One by itself is the whole key. */
export function routingOf(stream: StreamSpec, key: string | undefined): RemovalLayout["fields"] {
  if (key !== undefined) return [{ column: key, path: [] }];
  const fields = stream.table ? removalLayout(stream, stream.table).fields : [];
  return fields.length === 1 ? fields.map(({ column }) => ({ column, path: [] })) : fields;
}

const textOf = (value: string): string => jsonField(`to_json(${value})`).text;
const decoded = ({ type, value }: NormalisedColumn): string => decodeValue(type, jsonField(`to_json(${value})`));

/** A message's value: the stream's columns, and also the file's other fields, so that they can be declared later. */
function valueSql({ fields, original }: Records, columns: readonly NormalisedColumn[]): string {
  const inValue = columns.flatMap((it) => (it.origin.part === "value" ? [{ ...it, path: it.origin.path }] : []));
  const moved = inValue.filter(({ inPlace }) => !inPlace).map(({ path, value }): Placed => [path, value]);
  const taken = new Set(moved.map(([[top]]) => top));
  const extras = fields
    .filter((field) => field.kind !== "json" && !columns.some((column) => column.field === field))
    .map(({ name, value }): Placed => {
      let free = name;
      while (taken.has(free)) free += "_";
      taken.add(free);
      return [[free], value];
    });
  const built = [...moved, ...extras];
  if (!original) return `${objectOf(built)}::VARCHAR`;
  // A record that needs no change goes in byte for byte.
  const patches = [
    ...(built.length > 0 ? [{ when: "true", patch: objectOf(built) }] : []),
    ...inValue.flatMap(({ inPlace, changed, path }) =>
      inPlace && changed ? [{ when: `(${changed}) IS NOT NULL`, patch: objectOf([[path, changed]]) }] : [],
    ),
  ];
  if (patches.length === 0) return original.text;
  const applied = patches.map(({ when, patch }) => `CASE WHEN ${when} THEN ${patch} ELSE '{}'::JSON END`);
  return `CASE WHEN ${original.object} IS NOT NULL AND (${patches.map(({ when }) => when).join(" OR ")})
    THEN json_merge_patch(${original.object}, ${applied})::VARCHAR ELSE ${original.text} END`;
}

/** A JSON object with each value at its path. If both `user` and `user.name` are given, `user` stands for both. */
function objectOf(placed: readonly Placed[]): string {
  const whole = placed.find(([path]) => path.length === 0);
  if (whole) return whole[1];
  const groups = new Map<string, Placed[]>();
  for (const [[top = "", ...rest], value] of placed) groups.set(top, [...(groups.get(top) ?? []), [rest, value]]);
  return `json_object(${[...groups].map(([name, inner]) => `${quote(name)}, ${objectOf(inner)}`)})`;
}

/** Kafka's record encoding, as `encodeHeaders` writes it. */
function headersSql(columns: readonly NormalisedColumn[], fixed: readonly TextHeader[]): string {
  const ofColumns = columns.flatMap(({ origin, value }) =>
    origin.part === "header" ? [[quote(origin.name), textOf(value)]] : [],
  );
  const headers = [...ofColumns, ...fixed.map((header) => header.map(quote))];
  if (headers.length === 0) return "NULL::BLOB";
  // A varint is twice the count, seven bits to a byte, with the top bit set on every byte but the last.
  const varint = (count: string): string => {
    const bytes = [0, 7, 14, 21].map(
      (shift) =>
        `CASE WHEN z >> ${shift} > 0 OR ${shift} = 0 THEN printf('%02x', ((z >> ${shift}) & 127) + CASE WHEN z >> ${shift} > 127 THEN 128 ELSE 0 END) ELSE '' END`,
    );
    return `list_transform([2 * ${count}], lambda z: unhex(${bytes.join(" || ")}))[1]`;
  };
  // Text follows its length, and a null is a length of -1.
  const sized = (text: string): string => `coalesce(${varint(`strlen(${text})`)} || encode(${text}), unhex('01'))`;
  return [varint(String(headers.length)), ...headers.flat().map(sized)].join(" || ");
}
