import { declaredColumns } from "../../plan/stream-spec.ts";
import { literally } from "../../sql/decode/decode-suspects.ts";
import { isReadableJson } from "../../sql/json-sql.ts";
import { ident, quote, type Relation, unionAll } from "../../sql/text.ts";
import type { Part } from "../../storage/erased/erase-segment.ts";
import { lossyTextSql } from "../../storage/erased/find-erased.ts";
import { positions } from "../../storage/source/decode/decode-sql.ts";
import { messageTexts } from "../../storage/source/decode/message-texts.ts";
import type { Search } from "./stream-parts.ts";

/** Taking a message apart is slow, and a few are enough to show where a producer puts a value. */
const messagesOpenedMax = 1000;
const placesShownMax = 10;

/** A pattern for any of some values, as a whole word. */
export function wordPattern(values: readonly string[]): string {
  return `(?:^|[^0-9A-Za-z])(?:${values.map(literally).join("|")})(?:$|[^0-9A-Za-z])`;
}

/** SQL for whether a message, as it came, matches a pattern. */
export function inBytes(pattern: string): string {
  return ["key", "value", "headers"]
    .map((bytes) => `regexp_matches(${lossyTextSql(bytes)}, ${quote(pattern)})`)
    .join(" OR ");
}

/** The same for an accepted record's columns. Its relation is to be called `_record`. */
export function inColumns(pattern: string): string {
  return `regexp_matches(to_json(_record)::VARCHAR, ${quote(pattern)})`;
}

/**
 * Where the messages at some positions have one of the values: a field's name as `--where` takes it, or words for a place
 * that it can't match. No place has a value in it, since a report must not.
 */
export async function placesOf(search: Search, part: Part, at: Relation, values: readonly string[]): Promise<string[]> {
  const { sql } = search.task;
  const opened = await sql.table(`(SELECT ${positions} FROM ${at} LIMIT ${messagesOpenedMax})`);
  if (opened.rows === 0) return [];
  const pattern = quote(wordPattern(values));
  const documents = await documentsOf(search, part, opened.name);
  const { name: readable } = await sql.table(`(FROM ${documents} WHERE ${isReadableJson("_document")})`);
  // json_tree writes `$.to[0]."e-mail"`. A list is named without the index of its item.
  const dotted = String.raw`regexp_replace(regexp_replace(fullkey, '\[[0-9]+\]$', ''), '\[([0-9]+)\]', '.\1', 'g')`;
  const leaves = `(SELECT replace(${dotted}[3:], '"', '') AS _path, atom ->> '$' AS _leaf
    FROM ${readable}, json_tree(_document) WHERE atom IS NOT NULL)`;
  const place = `CASE WHEN regexp_matches(_path, ${pattern}) THEN 'a field whose name has the value'
    WHEN _path = '' THEN 'a message that is not a JSON object'
    WHEN _leaf IN (${values.map(quote)}) AND _path <> '_headers' THEN _path ELSE 'part of the text of ' || _path END`;
  const places =
    await sql.rows(`SELECT DISTINCT replace(${place}, 'part of the text of _headers', 'a header') FROM ${leaves}
    WHERE regexp_matches(_leaf, ${pattern}) OR regexp_matches(_path, ${pattern}) ORDER BY 1 LIMIT ${placesShownMax}`);
  return places.map(String);
}

/** Some messages as JSON `_document`s: one for the value, and one for the key and headers. */
async function documentsOf({ task, stream }: Search, part: Part, at: Relation): Promise<Relation> {
  const chosen = (relation: Relation): Relation => `(FROM ${relation} SEMI JOIN ${at} USING (${positions}))`;
  const documents: Relation[] = [];
  if (part.messages) {
    const texts = await messageTexts(task, stream, chosen(part.messages));
    documents.push(
      `(SELECT coalesce(TRY_CAST(_text AS JSON), to_json(_text)) AS _document FROM (SELECT ${texts(false)}))`,
      `(SELECT json_object('_key', ${lossyTextSql("key")}, '_headers', ${lossyTextSql("headers")}) AS _document FROM ${chosen(part.messages)})`,
    );
  }
  if (!part.hasAllMessages) {
    const columns = Object.keys(declaredColumns(stream)).map((name) => `${quote(name)}, ${ident(name)}`);
    documents.push(`(SELECT json_object(${columns}) AS _document FROM ${chosen(part.rows)})`);
  }
  return unionAll(documents);
}

export function describePlaces(places: Iterable<string>): string {
  return [...places].sort().slice(0, placesShownMax).join(", ");
}
