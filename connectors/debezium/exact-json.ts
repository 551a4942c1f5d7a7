// JSON.parse rounds a long number. `parseJsonExactly` makes a long integer text, which won't do here: it still rounds a
// long fraction, and digits in text may be base64. So a long number is parsed into an object that holds its digits.

/** The name under which that object holds them. No database allows it for a column. */
const digitsName = "\0";
/** A string may lack its end, so that text with many quotes and no end is passed once and not once for each. */
const stringOrLongNumber = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d(?:[\d.]{15,}(?:[eE][-+]?\d+)?|[\d.]*[eE][-+]?\d+)/g;
const heldDigits = /\{"\\u0000":"([-+.\deE]+)"\}/g;

export type JsonObject = Readonly<Record<string, unknown>>;

/** Gives undefined for text that is not JSON. */
export function parseExact(text: string): unknown {
  const held = text.replace(stringOrLongNumber, (token) => (token[0] === '"' ? token : `{"\\u0000":"${token}"}`));
  try {
    return JSON.parse(held);
  } catch {
    return undefined;
  }
}

/** JSON in which each number has all the digits that it was sent with. */
export function exactText(value: unknown): string {
  return JSON.stringify(value ?? null).replace(heldDigits, "$1");
}

/** A JSON number's digits, or undefined for any other value. */
export function digitsOf(value: unknown): string | undefined {
  if (typeof value === "number") return String(value);
  const digits = typeof value === "object" && value !== null ? (value as JsonObject)[digitsName] : undefined;
  return typeof digits === "string" ? digits : undefined;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(digitsName in value);
}

/** Own properties only, so that a field may be called `constructor`. */
export function fieldIn(object: unknown, name: string): unknown {
  return isObject(object) && Object.hasOwn(object, name) ? object[name] : undefined;
}
