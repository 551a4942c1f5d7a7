import { isBase64, scaledDecimal } from "./decimals.ts";
import { digitsOf, fieldIn, isObject } from "./exact-json.ts";

// PostgreSQL doesn't log a large (TOAST) value that an update left as it was. Debezium sends a placeholder instead,
// spelt in the type of the column.

const text = "__debezium_unavailable_value";
const bytes = Buffer.from(text);

const spellings: ReadonlySet<unknown> = new Set([
  text,
  bytes.toString("base64"),
  bytes.toString("hex"),
  // An hstore is sent as JSON in text.
  JSON.stringify({ [text]: text }),
  // This is the version 3 UUID of the bytes, which stands in an array of UUIDs.
  "b68a35a7-17ad-35b3-af2a-ae46edb4545a",
]);

export function isPlaceholder(value: unknown): boolean {
  if (!Array.isArray(value)) return spellings.has(value) || fieldIn(value, text) === text;
  if (value.length === 1) return isPlaceholder(value[0]);
  // An array of numbers has one for each byte.
  return value.length === bytes.length && bytes.every((byte, at) => spellsByte(value[at], byte));
}

/** A decimal's scale may be unknown here, so any number of zeros may follow the byte's digits. */
function spellsByte(item: unknown, byte: number): boolean {
  const sent = fieldIn(item, "value") ?? item;
  const digits = isBase64(sent) ? scaledDecimal("", sent, 0) : (digitsOf(sent) ?? sent);
  return typeof digits === "string" && new RegExp(`^${byte}\\.?0*$`).test(digits);
}

/**
 * Whether a field of `before` has the value that a placeholder stands for. Where the database logged only a row's key,
 * Debezium fills the other fields with null or an empty value, and neither is large enough to have been left out.
 */
export function isLoggedValue(value: unknown): boolean {
  if (value === undefined || value === null || value === "" || value === "{}" || isPlaceholder(value)) return false;
  return Array.isArray(value) || isObject(value) ? Object.keys(value).length > 0 : true;
}
