import { isNumeric } from "../../base/schema/data-type.ts";
import type { Session } from "../../sql/session.ts";
import { quote } from "../../sql/text.ts";
import type { Match } from "./match-columns.ts";
import { type DecimalMark, findDecimalMark, plainNumber } from "./number-formats.ts";
import type { Records } from "./records.ts";
import { type DateOrder, findDateOrder, type TimeAdvice, toIso } from "./time-formats.ts";

export interface NormalisedColumn extends Match {
  /** SQL for the column's value, in the form that the decoder reads. */
  readonly value: string;
  /** For a time, SQL for it in ISO 8601. That is null where the decoder reads the file's own text. */
  readonly changed?: string;
}

/**
 * Whether a cell has what people write for no value. In a column of text, those are values. It is a pattern since
 * DuckDB makes a join of a long list, and works that out for every row even inside a CASE.
 */
export function isNullWord(text: string): string {
  return `regexp_full_match(${text}, '(?i)(?:null|na|n/a|#n/a|\\\\n)?')`;
}

/**
 * Rewrites values as people write them, such as `1.234,5`, `yes` or `13 Mar 2024`, in the one form that the decoder
 * takes. What it doesn't recognise it leaves alone, so that only the decoder ever rejects a record.
 */
export async function normalise(
  sql: Session,
  records: Records,
  matches: readonly Match[],
  givenMark: DecimalMark | undefined,
  advice?: TimeAdvice,
): Promise<{ columns: NormalisedColumn[]; notes: string[] }> {
  const numbers = matches.filter(({ type, field }) => isNumeric(type) && field.kind === "cell").map((it) => it.field);
  const decimal = givenMark ? { mark: givenMark } : await findDecimalMark(sql, records, numbers);
  const notes = decimal?.note ? [decimal.note] : [];
  const columns: NormalisedColumn[] = [];
  for (const match of matches) {
    const { name, type, field } = match;
    const value = field.kind === "cell" ? cellValue(match, decimal?.mark) : field.value;
    if (type.kind !== "timestamp" || field.kind === "typed") {
      columns.push({ ...match, value });
      continue;
    }
    const dates = type.format ? undefined : await findDateOrder(sql, records, { name, text: field.text }, type, advice);
    if (dates?.note) notes.push(dates.note);
    const changed = changedTime(field.text, type.format, dates?.order);
    const changedValue = field.kind === "json" ? `to_json(${changed})` : changed;
    columns.push({ ...match, value: `coalesce(${changedValue}, ${value})`, changed });
  }
  return { columns, notes };
}

/** A time that is in the column's own `format` needs no change. */
function changedTime(text: string, format: string | undefined, order: DateOrder | undefined): string {
  const iso = toIso(`trim(${text})`, order);
  return format ? `CASE WHEN try_strptime(trim(${text}), ${quote(format)}) IS NULL THEN ${iso} END` : iso;
}

export function cellValue({ type, field }: Match, mark: DecimalMark | undefined): string {
  if (type.kind === "string") return type.nullable ? `nullif(${field.text}, '')` : field.text;
  const text = `trim(${field.text})`;
  const unlessEmpty = (value: string): string => `CASE WHEN NOT ${isNullWord(text)} THEN ${value} END`;
  switch (type.kind) {
    case "timestamp":
      return unlessEmpty(text);
    case "bigint":
    case "decimal":
      return unlessEmpty(plainNumber(text, mark));
    case "int":
    case "float": {
      // Only what is sure to be a valid JSON number goes in as one. The decoder reads the others from text.
      const fraction = type.kind === "float" ? "(\\.[0-9]+)?" : "";
      const number = `CASE WHEN regexp_full_match(n, '-?(0|[1-9][0-9]{0,14})${fraction}') THEN n::JSON ELSE to_json(n) END`;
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
