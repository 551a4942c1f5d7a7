import { roundedFieldPattern } from "../decode/decode-suspects.ts";
import type { Scanner } from "./scanner.ts";
import { doubt } from "./verdict.ts";

/** Every number that a double may round has one of these. Most messages have none, and need no closer look. */
const maybeLongNumber = /[0-9.]{16}|[eE]-[0-9]{3}/;
/** JavaScript's patterns backtrack, unlike DuckDB's, so these could make the search take seconds. */
const searchedLengthMax = 65_536;
const endlessDigits = /[0-9]{64}/;

/**
 * The SQL decoder won't take a fraction as an exact number if a double may have rounded it. It finds that out by
 * searching the whole text for the field's name, so another field with that name counts too. We make the same search.
 */
export function checkRounding({ bytes, start, end, exactFields, mayHaveRounded }: Scanner): void {
  if (exactFields === undefined || !(mayHaveRounded || exactFields.some(mayLieBetweenStrings))) return;
  const text = bytes.toString("utf8", start, end);
  if (!maybeLongNumber.test(text)) return;
  if (text.length > searchedLengthMax || endlessDigits.test(text)) doubt();
  // A whole key or header is searched as a field with an empty name.
  const searched = `"":${text}`;
  for (const name of new Set(exactFields)) if (new RegExp(roundedFieldPattern(name)).test(searched)) doubt();
}

/** The search could take the end of one string and the start of the next for such a name's quotes. */
function mayLieBetweenStrings(name: string): boolean {
  return name.includes(",") || name.includes(":");
}
