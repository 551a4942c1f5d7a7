import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { declaredColumns } from "../../plan/stream-spec.ts";
import { quote } from "../../sql/text.ts";
import { separator } from "../../storage/erased/field-text.ts";
import type { Searched } from "../../storage/erased/find-erased.ts";
import { textsIn } from "../../storage/erased/find-erased.ts";
import { positions } from "../../storage/source/decode/decode-sql.ts";
import type { GivenValues } from "./given-values.ts";
import { listWithOthers, type NamedField } from "./resolve-field.ts";
import { type Search, visitParts } from "./stream-parts.ts";
import { describePlaces, inBytes, inColumns, placesOf, wordPattern } from "./value-places.ts";

/** A misspelt name matches nothing, which must not pass for an erasure. */
export async function checkExists(search: Search, given: GivenValues, field: NamedField): Promise<void> {
  const { task, stream } = search;
  const seen = { plain: false, list: false };
  const isUsable = (): boolean => seen.plain || (seen.list && given.fields.length === 1);
  const look = async (part: Searched): Promise<void> => {
    const [[plain = 0, listed = 0] = []] = await task.sql.numbers(
      `SELECT count(*) FILTER (NOT _is_item), count(*) FILTER (_is_item) FROM ${await textsIn(task, stream, [field], part)}`,
    );
    seen.plain ||= plain > 0;
    seen.list ||= listed > 0;
  };
  await visitParts(search, look, isUsable);
  if (isUsable()) return;
  if (seen.list) throw listWithOthers(field.name);

  const places = await findPlaces(search, given, field);
  const kept = stream.raw ? "none of its messages has" : "none of the messages that it keeps whole has";
  const columns = declaredColumns(stream);
  const lacks = Object.hasOwn(columns, field.name) ? `has JSON in "${field.name}"` : `has no column "${field.name}"`;
  const remedy =
    places.size > 0
      ? `A value that you gave is in: ${describePlaces(places)}. Erase by a field that has it whole.`
      : "Check the spelling.";
  throw invalid(
    `"${stream.name}" ${lacks}, and ${kept} text or an integer under that name.`,
    `${remedy} Its columns are: ${Object.keys(columns).join(", ")}. Nothing was erased.`,
  );
}

/** Where the stream's messages have the values that were given for a field. */
async function findPlaces(search: Search, { fields, texts }: GivenValues, field: NamedField): Promise<Set<string>> {
  const own = `string_split(text, ${quote(separator)})[${fields.indexOf(field) + 1}]`;
  const rows = await search.task.sql.rows(
    `SELECT DISTINCT ${own} FROM ${texts.name} LIMIT ${limits.mentionedValuesMax}`,
  );
  const values = rows.map(String);
  const pattern = wordPattern(values);
  const places = new Set<string>();
  await visitParts(search, async (part) => {
    const mentioning = [
      ...(part.messages ? [`SELECT ${positions} FROM ${part.messages} WHERE ${inBytes(pattern)}`] : []),
      ...(part.hasAllMessages ? [] : [`SELECT ${positions} FROM ${part.rows} AS _record WHERE ${inColumns(pattern)}`]),
    ];
    if (mentioning.length === 0) return;
    for (const place of await placesOf(search, part, `(${mentioning.join(" UNION ")})`, values)) places.add(place);
  });
  return places;
}
