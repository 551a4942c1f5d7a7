import { type RemovalLayout, removalLayout } from "../../../plan/removal-layout.ts";
import type { StreamSpec, TableSpec } from "../../../plan/stream-spec.ts";
import { ident, quote, type Relation } from "../../../sql/text.ts";
import { decodeSql } from "./decode-sql.ts";

/**
 * Turns a table's tombstones, deletes and truncates into versions that have only a key and a time. It takes what `decodeSql`
 * takes and gives what that gives, but none of them is `_dead`.
 */
export function decodeRemovals(
  stream: StreamSpec,
  table: TableSpec,
  messages: Relation,
  carried: readonly string[],
): Relation {
  const { columns, wholeKey } = removalLayout(stream, table);
  const key = wholeKey ? keyAsObject(wholeKey) : "_key";
  const names = table.keys.map((name) => `"${name}"`).join(" and ");
  const noKey = `The tombstone has no key, or one that is not UTF-8 text, so it names no row. Give it ${names} as its key.`;
  const refused = `coalesce(_refused, CASE WHEN _key IS NULL THEN ${quote(noKey)} END)`;
  // A truncate has no key, so it is the one kind that is not checked.
  const input = `(SELECT * REPLACE (${key} AS _key, ${refused} AS _refused, _change = 'truncate' AS _dead) FROM ${messages})`;
  const keys = table.keys.filter((name) => name !== stream.time);
  const replaced = [
    "false AS _dead",
    ...keys.map((name) => `CASE WHEN _change <> 'truncate' THEN ${ident(name)} END AS ${ident(name)}`),
  ];
  return `(SELECT * REPLACE (${replaced}) FROM ${decodeSql(columns, input, carried)})`;
}

/** The key of a table with one key column may be only that column's value, as text or as a JSON string. */
function keyAsObject({ field, isAlwaysText }: NonNullable<RemovalLayout["wholeKey"]>): string {
  const wrapped = (json: string): string => `${quote(`{${JSON.stringify(field)}:`)} || ${json} || '}'`;
  const asText = wrapped("to_json(_key)::VARCHAR");
  if (isAlwaysText) return asText;
  return `CASE WHEN starts_with(_key, '{') THEN _key WHEN starts_with(_key, '"') THEN ${wrapped("_key")} ELSE ${asText} END`;
}
