import type { ErasureRule } from "../../catalog/stream/erased-values.ts";
import { literally } from "../../sql/decode/decode-suspects.ts";
import { bind, quote } from "../../sql/text.ts";
import { isSpeltPlainly, separator } from "./field-text.ts";

// A tombstone, or a message that is cut short or is not JSON, has no field to compare. Only hashes are remembered, so we
// can't search it for a value. We list the texts that may be its value, and hash those. Each pattern here means the same
// to DuckDB and to JavaScript.

/** A value this long is unlikely to be something else's too, as 42 may be both a customer and a price. */
const distinctiveLength = { withLetter: 5, without: 9 };

/** Such as an email address or an id, without the full stop that may follow it. */
const wordPattern = String.raw`\+?[\p{L}\p{N}][\p{L}\p{M}\p{N}_.@+-]*[\p{L}\p{M}\p{N}]`;
const outsideCell = String.raw`"\\,;|=\[\]{}\x00-\x1f`;
/** What lies between quotes or delimiters, such as a full name. */
const cellPattern = `[^ ${outsideCell}][^${outsideCell}]*[^ ${outsideCell}]`;
/** An escaped line end or tab, whose letter would otherwise seem to begin the next word. */
const escapePattern = String.raw`\\[nrt]`;

/** A field's name with a value, as in `"user": 42` or `user='ann'`. The group has the value with any opening quote. */
function namedPattern(name: string): string {
  const before = String.raw`(?:^|[^\p{L}\p{N}_.-])${literally(name)}\\?["']?[ \t]*[:=][ \t]*\\?`;
  return String.raw`${before}("[^"\\]*|'[^']*|[^ "'\\,;&|{}\[\]\x00-\x1f]+)`;
}

/** The names of a rule's fields, unless one is nested: an `id` in loose text could be anything's. */
function namesOf({ fields }: ErasureRule): string[] | undefined {
  const names = fields.flatMap(({ type }) =>
    "path" in type.origin && type.origin.path.length === 1 && isSpeltPlainly(type) ? type.origin.path : [],
  );
  return names.length === fields.length ? names : undefined;
}

/** Only a value that is one plain text can be told from the words around it. */
export function takesWords({ fields: [only, other] }: ErasureRule): boolean {
  return only !== undefined && other === undefined && isSpeltPlainly(only.type);
}

export function isDistinctiveSql(text: string): string {
  const { withLetter, without } = distinctiveLength;
  return `length(${text}) >= CASE WHEN regexp_matches(${text}, '\\pL') THEN ${withLetter} ELSE ${without} END`;
}

function isDistinctive(text: string): boolean {
  return [...text].length >= (/\p{L}/u.test(text) ? distinctiveLength.withLetter : distinctiveLength.without);
}

/** A key without the quotes of a JSON string. */
export function bareKeySql(key: string): string {
  return `regexp_replace(${key}, '^"([^"]*)"$', '\\1')`;
}

/** SQL for the list of texts that a message's key may stand for. It can have nulls. */
export function keyTextsSql(rule: ErasureRule, key: string): string {
  const bare = bareKeySql(key);
  const whole = takesWords(rule) ? `CASE WHEN ${rule.isKeyed} OR ${isDistinctiveSql(bare)} THEN ${bare} END` : "NULL";
  return `list_concat([${whole}::VARCHAR, ${namedSql(rule, key)}], ${wordsSql(rule, key)})`;
}

/** The same for a reject's value and headers. A JSON object has no field in it that parsing has not found. */
export function rejectTextsSql(rule: ErasureRule, value: string, headers: string): string {
  const named = `CASE WHEN try(json_type(${value})) IS DISTINCT FROM 'OBJECT' THEN ${namedSql(rule, value)} END`;
  return `list_concat([${named}], ${wordsSql(rule, value)}, ${wordsSql(rule, headers)})`;
}

/** A name that is given with several values names none of them. */
function namedSql(rule: ErasureRule, text: string): string {
  const parts = namesOf(rule)?.map((name) =>
    bind(
      "_found",
      `list_distinct(regexp_extract_all(${text}, ${quote(namedPattern(name))}, 1))`,
      `CASE WHEN len(_found) = 1 THEN regexp_replace(_found[1], '^["'']', '') END`,
    ),
  );
  return parts ? `(${parts.join(` || ${quote(separator)} || `)})` : "NULL::VARCHAR";
}

function wordsSql(rule: ErasureRule, text: string): string {
  if (!takesWords(rule)) return "[]::VARCHAR[]";
  const unescaped = `regexp_replace(${text}, ${quote(escapePattern)}, ',', 'g')`;
  const found = [wordPattern, cellPattern].map((pattern) => `regexp_extract_all(${unescaped}, ${quote(pattern)})`);
  return `list_filter(list_concat(${found}), lambda _word: ${isDistinctiveSql("_word")})`;
}

const words = [wordPattern, cellPattern].map((pattern) => new RegExp(pattern, "gu"));
const escapes = new RegExp(escapePattern, "gu");

/** The live form of `keyTextsSql` and `rejectTextsSql`. */
export class LooseTexts {
  readonly #rule: ErasureRule;
  readonly #named: readonly RegExp[] | undefined;

  constructor(rule: ErasureRule) {
    this.#rule = rule;
    this.#named = namesOf(rule)?.map((name) => new RegExp(namedPattern(name), "gu"));
  }

  ofKey(key: string): string[] {
    const bare = key.replace(/^"([^"]*)"$/, "$1");
    const isWhole = takesWords(this.#rule) && (this.#rule.isKeyed || isDistinctive(bare));
    return [...(isWhole ? [bare] : []), ...this.#namedIn(key), ...this.#wordsIn(key)];
  }

  ofReject(value: string, headers: string): string[] {
    return [...(isJsonObject(value) ? [] : this.#namedIn(value)), ...this.#wordsIn(value), ...this.#wordsIn(headers)];
  }

  #namedIn(text: string): string[] {
    const parts = this.#named?.map((pattern) => [
      ...new Set([...text.matchAll(pattern)].map(([, value = ""]) => value)),
    ]);
    if (!parts?.every((values) => values.length === 1)) return [];
    return [parts.map(([value = ""]) => value.replace(/^["']/, "")).join(separator)];
  }

  #wordsIn(text: string): string[] {
    if (!takesWords(this.#rule)) return [];
    const unescaped = text.replace(escapes, ",");
    return words.flatMap((pattern) => unescaped.match(pattern) ?? []).filter(isDistinctive);
  }
}

function isJsonObject(text: string): boolean {
  try {
    return JSON.parse(text)?.constructor === Object;
  } catch {
    return false;
  }
}
