import type { Value } from "../../base/live/values.ts";
import { intAs } from "./casts.ts";
import { binary, type LiveExpr, needsSql, type OperatorForms, unary } from "./forms.ts";

// Text on the live path is well formed, as all text in DuckDB is. So a match never begins within a surrogate pair, and
// searching UTF-16 units finds what searching UTF-8 bytes does.

const beyondAscii = /[\u0080-\uffff]/;
const surrogate = /[\ud800-\udfff]/;
/** DuckDB trims Unicode's space separators. String.trim also takes tabs and line breaks. */
const space = /\p{Space_Separator}/u;
/** DuckDB fails on a bound of a substring that needs more than 32 bits. */
const boundMax = 2 ** 32 - 2;

export const textOperators = {
  lower: {
    sql: ([text]) => `lower(${text})`,
    live: ([text]) => unary<string>(text.live, (value) => asciiOnly(value).toLowerCase()),
  },
  upper: {
    sql: ([text]) => `upper(${text})`,
    live: ([text]) => unary<string>(text.live, (value) => asciiOnly(value).toUpperCase()),
  },
  trim: {
    sql: ([text]) => `trim(${text})`,
    live: ([text]) => unary(text.live, trimSpaces),
  },
  length: {
    sql: ([text]) => `length(${text})`,
    live: ([text], { type }) => intAs(type, unary(text.live, countCodePoints)),
  },
  concat: {
    sql: (texts) => texts.join(" || "),
    live: ([first, ...others]) =>
      others.reduce<LiveExpr | undefined>((text, next) => binary<string>(text, next.live, (a, b) => a + b), first.live),
  },
  contains: search("contains", (text, part) => text.includes(part)),
  startsWith: search("starts_with", (text, part) => text.startsWith(part)),
  endsWith: search("ends_with", (text, part) => text.endsWith(part)),
  matches: {
    sql: ([text, pattern]) => `regexp_matches(${text}, ${pattern})`,
    // JavaScript's patterns differ from RE2's, and can take exponential time.
    live: () => undefined,
  },
  substring: {
    sql: ([text, start, length]) => `substring(${text}, ${start} + 1, ${length})`,
    live: ([text, { constant: start }, { constant: length }]) => {
      if (!isPlainBound(start) || !isPlainBound(length)) return undefined;
      return unary<string>(text.live, (value) => sliceCodePoints(value, start, start + length));
    },
  },
  replace: {
    sql: ([text, part, by]) => `replace(${text}, ${part}, ${by})`,
    live: ([text, { constant: part }, { constant: by }]) => {
      if (typeof part !== "string" || typeof by !== "string") return undefined;
      // A function keeps `$&` in the replacement from meaning anything.
      return part === "" ? text.live : unary<string>(text.live, (value) => value.replaceAll(part, () => by));
    },
  },
} satisfies Record<string, OperatorForms>;

function search(name: string, finds: (text: string, part: string) => boolean): OperatorForms {
  return {
    sql: ([text, part]) => `${name}(${text}, ${part})`,
    live: ([text, part]) => binary(text.live, part.live, finds),
  };
}

/** Beyond ASCII the two map case differently, as for "ß", and may know different versions of Unicode. */
function asciiOnly(text: string): string {
  if (beyondAscii.test(text)) throw needsSql;
  return text;
}

/** A pattern anchored at the end would take quadratic time on a long run of spaces within the text. */
function trimSpaces(text: string): string {
  let from = 0;
  let to = text.length;
  while (from < to && space.test(text.charAt(from))) from++;
  while (from < to && space.test(text.charAt(to - 1))) to--;
  return text.slice(from, to);
}

/** DuckDB counts code points, and String.length counts UTF-16 units. */
function countCodePoints(text: string): number {
  return surrogate.test(text) ? [...text].length : text.length;
}

function sliceCodePoints(text: string, from: number, to: number): string {
  return surrogate.test(text) ? [...text].slice(from, to).join("") : text.slice(from, to);
}

/** A negative bound counts backwards, by rules that are DuckDB's own. */
function isPlainBound(bound: Value | undefined): bound is number {
  return typeof bound === "number" && bound >= 0 && bound <= boundMax;
}
