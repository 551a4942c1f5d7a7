import { limits } from "../../base/limits.ts";
import { type DataType, describeType } from "../../base/schema/data-type.ts";
import { bind, quote } from "../text.ts";

// A stream may have a thousand columns, and SQL is slow to plan. So each column only describes its fault, as a struct,
// and one expression puts the first of those into words.

/** A value that doesn't fit its column. Each field is SQL. */
interface Misfit {
  readonly text: string;
  readonly json: string;
  /** Whether it is a JSON number that parsing has rounded. */
  readonly wasRounded: string;
  /** The whole reason, where the fault is not in the value. Otherwise null. */
  readonly reason: string;
}

export function describeFault(name: string, type: DataType, { text, json, wasRounded, reason }: Misfit): string {
  const { precision, scale } = type.kind === "decimal" ? type : { precision: 0, scale: 0 };
  return `struct_pack(name := ${quote(name)}, type := ${quote(describeType(type))}, kind := '${type.kind}',
    digits := ${precision - scale}, scale := ${scale}, text := ${text}, json := (${json})::VARCHAR,
    wasRounded := ${wasRounded}, reason := ${reason})`;
}

/** The reason for a reject, from what `describeFault` gave. Null if that is null. */
export function reasonFor(fault: string): string {
  const shown = "CASE WHEN _f.wasRounded THEN 'a number with over 15 digits' ELSE coalesce(_f.json, _f.text) END";
  const hint = `CASE ${hints.map(([when, words]) => `WHEN ${when} THEN ': ' || ${words}`).join(" ")} ELSE '' END`;
  return bind(
    "_f",
    fault,
    `CASE WHEN _f.text IS NULL THEN 'Column "' || _f.name || '" is missing or null, and is not declared .nullable().'
      ELSE coalesce(_f.reason, 'Column "' || _f.name || '" is ' || _f.type || ', and ' || left(${shown}, 80) || ' is not' || ${hint} || '.') END`,
  );
}

const matches = (pattern: string): string => `regexp_full_match(_f.text, ${quote(pattern)})`;
const size = "abs(TRY_CAST(_f.text AS DOUBLE))";
const wasSentAsText = `starts_with(_f.json, '"')`;
/** `#DIV/0!`, `#NAME?` and their translations, `#N/A`, LibreOffice's `Err:502`, and a column too narrow to show. */
const isSpreadsheetError = matches(String.raw`#[\pL\pN/_¡¿]+[!?]|#N/A|Err:[0-9]{3}|#{3,}`);
const isPlainNumber = matches(String.raw`[-+]?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?`);
const isTextWithDigits = String.raw`(regexp_matches(_f.text, '\pN') AND NOT regexp_matches(_f.text, '^[\[{]'))`;
const wantsNumber = "_f.kind IN ('int', 'bigint', 'float', 'decimal')";
const wantsInteger = "_f.kind IN ('int', 'bigint')";
const sendNull = "send null, and declare the column .nullable()";
const allDigits = quote("write out all of its digits, with no point or exponent");

/** What to do about a value, as SQL. The first whose condition holds is given. */
const hints: readonly (readonly [when: string, words: string])[] = [
  [
    isSpreadsheetError,
    quote("it is a spreadsheet's error value; mend the cell, or empty it and declare the column .nullable()"),
  ],
  [`${wantsNumber} AND trim(_f.text) = ''`, quote(`it is empty, and not a number; ${sendNull}`)],
  [`${wantsNumber} AND ${matches("(?i)[-+]?(nan|inf|infinity)")}`, quote(`it is not a finite number; ${sendNull}`)],
  [
    `${wantsNumber} AND NOT ${isTextWithDigits}`,
    quote("it is not a number at all; mend the value, or change the column's type"),
  ],
  [
    `${wantsNumber} AND NOT ${isPlainNumber}`,
    quote("it is not a number as written; give only the digits 0 to 9, with a point before any fraction"),
  ],
  [
    `${wantsInteger} AND ${size} <> floor(${size})`,
    quote("it is not a whole number; consider t.decimal() or t.float()"),
  ],
  // A spreadsheet shows a long number as 1.23E+11, and saves it so.
  [`${wantsInteger} AND ${wasSentAsText} AND regexp_matches(_f.text, '[eE]')`, allDigits],
  [
    "_f.kind = 'int'",
    quote("an int is a whole number of at most 2^53 - 1; consider t.bigint(), t.decimal(), t.float() or t.string()"),
  ],
  [`_f.kind = 'bigint' AND ${size} < 2 ** 63`, allDigits],
  [
    "_f.kind = 'bigint'",
    quote("a bigint is a whole number from -2^63 to 2^63 - 1; consider t.decimal(), t.float() or t.string()"),
  ],
  ["_f.kind = 'float'", quote("a float is at most about 1.8e308")],
  ["_f.kind = 'decimal' AND _f.wasRounded", quote("send it as text, which keeps every digit")],
  [
    `_f.kind = 'decimal' AND ${size} >= 10 ** _f.digits`,
    "'it may have ' || _f.digits || ' digits before the point; consider a larger precision'",
  ],
  [
    "_f.kind = 'decimal'",
    "'it must fit ' || _f.scale || ' digits after the point with no rounding; round it, or consider a larger scale'",
  ],
  ["_f.kind = 'json'", quote(`its numbers must be finite, and it may nest ${limits.jsonNestingMax} deep`)],
  [
    "_f.kind = 'timestamp'",
    quote(
      "write ISO 8601, or say how to read it with t.timestamp({ unit }) for a number or t.timestamp({ format, zone }) for text",
    ),
  ],
];
