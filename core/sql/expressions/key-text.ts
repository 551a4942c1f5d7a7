import type { Value } from "../../base/live/values.ts";
import { type DataType, type Schema, typeIn } from "../../base/schema/data-type.ts";
import { decimalWriter, floatJson } from "./number-text.ts";

type RowText = (values: readonly Value[]) => string;

/**
 * The live form of `keyText`. The text is in rows' ids, so it is the same byte for byte, and it never throws `needsSql`.
 * Undefined if a key is a struct, a list or JSON.
 */
export function liveKeyText(columns: Schema, keys: readonly string[]): RowText | undefined {
  const items = keys.map((key) => itemText(columns, key));
  if (!items.every((item) => item !== undefined)) return undefined;
  const [first, ...others] = items;
  if (!first) return () => "[]";
  return (values) => {
    let text = `[${first(values)}`;
    for (const item of others) text += `,${item(values)}`;
    return `${text}]`;
  };
}

function itemText(columns: Schema, key: string): RowText | undefined {
  const type = typeIn(columns, key);
  const write = type && (writerOf(type) as ((value: Value) => string) | undefined);
  if (!write) return undefined;
  const at = Object.keys(columns).indexOf(key);
  return (values) => {
    const value = values[at] ?? null;
    return value === null ? "null" : write(value);
  };
}

function writerOf(type: DataType): ((value: never) => string) | undefined {
  switch (type.kind) {
    case "string":
      return stringJson;
    case "int":
    case "bigint":
    case "boolean":
    case "timestamp":
      return String;
    case "float":
      return floatJson;
    case "decimal": {
      const write = decimalWriter(type);
      return (units: bigint) => `"${write(units)}"`;
    }
    case "json":
    case "list":
    case "struct":
      return undefined;
  }
}

/** A quote, a backslash, or anything before the space. */
const needsEscape = /["\\]|[^ -\uffff]/;

function stringJson(text: string): string {
  if (!needsEscape.test(text)) return `"${text}"`;
  // DuckDB writes hex digits in capitals. An escaped backslash is matched too, so that a "u" after it is left alone.
  return JSON.stringify(text).replace(/\\\\|\\u(00..)/g, (match, hex?: string) =>
    hex ? `\\u${hex.toUpperCase()}` : match,
  );
}
