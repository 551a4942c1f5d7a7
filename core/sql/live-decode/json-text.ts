import { limits } from "../../base/limits.ts";
import { closeBrace, closeBracket, openBrace } from "./ascii.ts";
import type { Scanner } from "./scanner.ts";
import { doubt } from "./verdict.ts";

/** The SQL decoder judges whether a number is finite by its exponent alone. */
const hugeExponent = /e\+?[0-9]{3}/i;
/** Each escape is matched whole, so that the second half of an escaped backslash never begins another. */
const anyEscape = /\\(?:u([0-9a-f]{4})|.)/g;

/** Takes a value, and gives the text that DuckDB would write for it: no whitespace, and one spelling of each token. */
export function readJsonText(scanner: Scanner): string {
  const parts: string[] = [];
  writeValue(scanner, parts, 0);
  // Joining makes one flat string, where `+` would keep every part alive.
  return parts.join("");
}

function writeValue(scanner: Scanner, parts: string[], depth: number): void {
  if (!scanner.isAtContainer()) {
    parts.push(tokenText(scanner));
    return;
  }
  if (depth >= limits.jsonNestingMax) doubt();
  const isObject = scanner.peek() === openBrace;
  const close = isObject ? closeBrace : closeBracket;
  parts.push(isObject ? "{" : "[");
  let more = scanner.enter(close);
  while (more) {
    if (isObject) {
      scanner.takeName();
      parts.push(stringText(scanner), ":");
    }
    writeValue(scanner, parts, depth + 1);
    more = scanner.hasMore(close);
    if (more) parts.push(",");
  }
  parts.push(isObject ? "}" : "]");
}

function tokenText(scanner: Scanner): string {
  const token = scanner.takeToken();
  switch (token) {
    case "string":
      return stringText(scanner);
    case "integer":
      return scanner.integerText();
    case "fraction":
      return fractionText(scanner.spelling());
    case "notFinite":
      return doubt();
    case "true":
    case "false":
    case "null":
      return token;
  }
}

/** DuckDB escapes the same characters as JavaScript does, but writes their codes in capitals. */
function stringText({ bytes, tokenStart, tokenEnd, unescaped }: Scanner): string {
  if (unescaped === undefined) return bytes.toString("utf8", tokenStart - 1, tokenEnd + 1);
  return JSON.stringify(unescaped).replace(anyEscape, (whole, hex?: string) =>
    hex === undefined ? whole : `\\u${hex.toUpperCase()}`,
  );
}

/** DuckDB writes the same digits as JavaScript does, but keeps ".0" on a whole number and has no "+" in an exponent. */
function fractionText(spelling: string): string {
  const number = Number(spelling);
  if (!Number.isFinite(number) || hugeExponent.test(spelling)) doubt();
  const text = Object.is(number, -0) ? "-0" : String(number);
  return /[.e]/.test(text) ? text.replace("e+", "e") : `${text}.0`;
}
