import { isNumeric } from "../../base/schema/data-type.ts";
import type { Session } from "../../sql/session.ts";
import { quote } from "../../sql/text.ts";
import type { Match } from "./match-columns.ts";
import { type DecimalMark, findDecimalMark, plainNumber } from "./number-formats.ts";
import type { Records } from "./records.ts";
import { findDateOrder, toIso } from "./time-formats.ts";

/** A column's value as the decoder reads it. */
export interface NormalisedColumn extends Match {
  readonly value: string;
  /** Null where the file's own spelling will do. */
  readonly changed?: string;
}

/** A cell with no value, in a column that is not text. */
export const noValue = "('', 'null', 'na', 'n/a', '#n/a', '\\n')";

/** Puts what people write into the one spelling that the decoder takes. It accepts and rejects nothing itself. */
export async function normalise(
  sql: Session,
  records: Records,
  matches: readonly Match[],
  given: DecimalMark | undefined,
): Promise<{ columns: NormalisedColumn[]; notes: string[] }> {
  const numbers = matches.filter(({ type, field }) => isNumeric(type) && field.kind === "cell").map((it) => it.field);
  const found = given ? undefined : await findDecimalMark(sql, records, numbers);
  const notes = found?.note ? [found.note] : [];
  const columns: NormalisedColumn[] = [];
  for (const match of matches) {
    const { name, type, field } = match;
    const value = field.kind === "cell" ? cellValue(match, given ?? found?.mark) : field.value;
    if (type.kind !== "timestamp" || field.kind === "typed") {
      columns.push({ ...match, value });
      continue;
    }
    const dates = type.format ? undefined : await findDateOrder(sql, records, { name, text: field.text }, type);
    if (dates?.note) notes.push(dates.note);
    const text = `trim(${field.text})`;
    const iso = toIso(text, dates?.order);
    const changed = type.format
      ? `CASE WHEN try_strptime(${text}, ${quote(type.format)}) IS NULL THEN ${iso} END`
      : iso;
    const either = `coalesce(${field.kind === "json" ? `to_json(${changed})` : changed}, ${value})`;
    columns.push({ ...match, value: either, changed });
  }
  return { columns, notes };
}

function cellValue({ type, field }: Match, mark: DecimalMark | undefined): string {
  if (type.kind === "string") return type.nullable ? `nullif(${field.text}, '')` : field.text;
  const text = `trim(${field.text})`;
  const unlessEmpty = (value: string): string => `CASE WHEN lower(${text}) NOT IN ${noValue} THEN ${value} END`;
  switch (type.kind) {
    case "timestamp":
      return unlessEmpty(text);
    case "bigint":
    case "decimal":
      return unlessEmpty(plainNumber(text, mark));
    case "int":
    case "float": {
      const number = `CASE WHEN regexp_full_match(n, '-?(0|[1-9][0-9]{0,14})${type.kind === "float" ? "(\\.[0-9]+)?" : ""}') THEN n::JSON ELSE to_json(n) END`;
      return unlessEmpty(`list_transform([${plainNumber(text, mark)}], lambda n: ${number})[1]`);
    }
    case "boolean":
      return unlessEmpty(`CASE WHEN lower(${text}) IN ('true', 't', 'yes', 'y', '1') THEN to_json(true)
        WHEN lower(${text}) IN ('false', 'f', 'no', 'n', '0') THEN to_json(false) ELSE to_json(${text}) END`);
    case "json":
    case "list":
    case "struct":
      return `coalesce(TRY_CAST(nullif(${text}, '') AS JSON), to_json(nullif(${field.text}, '')))`;
  }
}
