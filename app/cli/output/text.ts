const escapes: Readonly<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Users' text can't move the cursor, recolour the terminal, break a row or reverse its neighbours. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu,
    (character) => escapes[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function formatCount(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** Such as "1 row" or "2,048 rows". */
export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB`;
}

/** Any value of a column as text: a time as ISO 8601, null as nothing, and anything nested as JSON. */
export function valueText(value: unknown): string {
  if (value === null || value === undefined) return "";
  if (value instanceof Date) return value.toISOString();
  return typeof value === "object" ? jsonText(value) : String(value);
}

/** A time is ISO 8601 and a bigint is a string. A set or a map, which a step's state may hold, is an array. */
export function jsonText(value: unknown, indent?: number): string {
  const plain = (_: string, inner: unknown): unknown =>
    typeof inner === "bigint" ? String(inner) : inner instanceof Set || inner instanceof Map ? [...inner] : inner;
  return JSON.stringify(value, plain, indent);
}

export function indent(text: string): string {
  return text.replace(/^(?=.)/gm, "  ");
}

/** Text as one word of a command that the user may paste. */
export function shellWord(text: string): string {
  return /^[\w./:=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
