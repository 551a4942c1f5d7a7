import { invalid } from "../../base/errors.ts";
import type { Session } from "../../sql/session.ts";
import { quote } from "../../sql/text.ts";
import { type Example, firstWhere } from "./first-where.ts";
import type { FileField, Records } from "./records.ts";

export type DecimalMark = "." | ",";

const other = { ".": ",", ",": "." } as const;
/** Accounts put a negative number in brackets, or its minus last. */
const signed = (digits: string): string => `[-+−]?${digits}|\\(${digits}\\)|${digits}-`;
/** A number such as 1.234, which is over a thousand with one decimal mark and a little over one with the other. */
const ambiguous = (marks: string): string => signed(`[1-9][0-9]{0,2}[${marks}][0-9]{3}`);
const groupMarks = (mark: DecimalMark): string => `${other[mark]} '’\u00a0\u202f`;
const matches = (text: string, pattern: string): string => `regexp_full_match(${text}, ${quote(pattern)})`;

export function markNamed(name: "point" | "comma" | undefined): DecimalMark | undefined {
  return name && (name === "comma" ? "," : ".");
}

/** Whether a cell is a number whose one point could also divide thousands. */
export function isAmbiguous(text: string): string {
  return matches(`trim(${text})`, ambiguous("."));
}

/** Any number that is written with this decimal mark. */
function numberPattern(mark: DecimalMark): string {
  // A number must use one mark between all of its groups, or "1 234,567" would pass for a million.
  const groups = [...groupMarks(mark)].map((it) => `(?:[${it}][0-9]{3})+`).join("|");
  return signed(`(?:[0-9]*|[1-9][0-9]{0,2}(?:${groups}))(?:[${mark}][0-9]+)?(?:[eE][-+]?[0-9]+)?`);
}

/** A cell's number as plain digits and a point. Any other text stays as it is, for the decoder to reject. */
export function plainNumber(text: string, mark: DecimalMark | undefined): string {
  const minusFirst = `regexp_replace(${text}, '^\\((.+)\\)$|^(.+)-$', '-\\1\\2')`;
  const cases = (mark ? [mark] : ([".", ","] as const)).map((it) => {
    const digits = `regexp_replace(${minusFirst}, ${quote(`[${groupMarks(it)}]`)}, '', 'g')`;
    const withPoint = `translate(${digits}, '−${it}', '-.')`;
    const withLeadingZero = `regexp_replace(${withPoint}, '^([-+]?)[.]', '\\10.')`;
    return `WHEN ${matches(text, numberPattern(it))} THEN ${withLeadingZero}`;
  });
  const isPlainAlready = matches(text, mark === "," ? "-?[0-9]+" : "-?[0-9]+(?:[.][0-9]+)?");
  return `CASE WHEN ${isPlainAlready} THEN ${text} ${cases.join(" ")} ELSE ${text} END`;
}

/**
 * The decimal mark of a file's numbers, from those that can be read in one way only. Undefined if no number
 * needs it settled.
 */
export async function findDecimalMark(
  sql: Session,
  records: Records,
  fields: readonly FileField[],
): Promise<{ mark: DecimalMark; note?: string } | undefined> {
  const proves = (mark: DecimalMark): string =>
    `regexp_matches(v, '[.,]') AND ${matches("v", numberPattern(mark))} AND NOT ${matches("v", numberPattern(other[mark]))}`;
  const tests = [proves("."), proves(","), matches("v", ambiguous(".")), matches("v", ambiguous(","))];
  const found: (Example | undefined)[] = [];
  for (const { text } of fields)
    for (const [at, example] of (await firstWhere(sql, records, text, tests)).entries()) found[at] ??= example;
  const [point, comma, unclearPoint, unclearComma] = found;
  const unclear = unclearComma ?? unclearPoint;
  if (!unclear) return undefined;
  // Whoever writes decimal commas divides cells with something else.
  const isPlainCsv = (records.delimiter ?? ",") === ",";
  if (!comma && (point || (isPlainCsv && !unclearComma))) return { mark: "." };
  if (comma && !point && !(isPlainCsv && unclearPoint))
    return { mark: ",", note: `Its decimal mark is a comma, as "${comma.text}" on ${comma.place} shows.` };
  throw invalid(
    `"${unclear.text}" on ${unclear.place} could be ${unclear.text.replace(/[.,]/, "")} or ${unclear.text.replace(",", ".")}.`,
    "Say which mark begins a fraction, with --decimal point or --decimal comma.",
  );
}
