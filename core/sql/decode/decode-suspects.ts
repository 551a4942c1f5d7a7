import { bind, quote } from "../text.ts";

// DuckDB's JSON parser silently accepts or changes some things, such as a repeated name or a very long number. These
// functions find them by looking at the text that was sent.

/** A pattern that matches exactly some text. */
export const literally = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** A number with a point or an exponent that a double may not keep: over 15 significant digits, or too small. */
const longNumber = [
  "[1-9][0-9]{14,}[1-9]0*[.eE]",
  ...Array.from({ length: 15 }, (_, whole) => `[1-9][0-9]{${whole}}\\.[0-9]{${14 - whole},}[1-9]`),
  "\\.0*[1-9][0-9]{14,}[1-9]",
  "[eE]-0*[1-9][0-9]{2}",
].join("|");

/** A pattern for a field of this name, or its list, that holds such a number. JavaScript can read it too. */
export function roundedFieldPattern(name: string): string {
  return `${literally(JSON.stringify(name))}\\s*:(?:[^"{}:]|"[^"]*")*(?:${longNumber})`;
}

/** Whether a field of this name, or its list, holds a number that parsing has rounded. */
export function sentRounded(message: string, name: string): string {
  return `regexp_matches(${message}, ${quote(roundedFieldPattern(name))})`;
}

/** The first of these names that an object gives twice, or null. DuckDB would take the first value, and others the last. */
export function repeatedName(json: string, names: readonly string[]): string {
  const repeats = `list_filter([${names.map(quote)}], lambda _n: len(list_filter(_keys, lambda _k: _k = _n)) > 1)[1]`;
  return bind("_keys", `json_keys(${json})`, `CASE WHEN list_unique(_keys) < len(_keys) THEN ${repeats} END`);
}

/** Words that name the first field whose text matches a pattern, for a message that can't be parsed. */
export function fieldHolding(text: string, pattern: string): string {
  const field = `regexp_extract(${text}, ${quote(`"([^"]+)"\\s*:[\\s\\[]*"(?:[^"\\\\]|\\\\.)*?${pattern}`)}, 1)`;
  return `coalesce(', in the field "' || left(nullif(${field}, ''), 80) || '"', '')`;
}

/** Why text is not a JSON object. */
export function unparsedReason(text: string): string {
  const half = String.raw`\\u[dD][89a-fA-F][0-9a-fA-F]{2}`;
  const unpaired = String.raw`regexp_replace(${text}, '\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..', '', 'g')`;
  return `CASE WHEN json_valid(${text}) THEN 'The value is not a JSON object.'
    WHEN starts_with(${text}, chr(65279)) THEN 'The value begins with a byte-order mark, which JSON forbids. Write it without one, or strip it in a decoder().'
    WHEN starts_with(${text}, chr(0)) THEN 'The value is not valid JSON. It begins with a zero byte, so it may need the format avro() or jsonSchema().'
    WHEN regexp_matches(${unpaired}, '${half}') THEN 'The value has half of a surrogate pair' || ${fieldHolding(unpaired, half)} || '.'
    ELSE 'The value is not valid JSON.' END`;
}
