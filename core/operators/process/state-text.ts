import { invalid } from "../../base/errors.ts";

/** The kinds of value that JSON lacks. An "object" is a plain one that has a key named `$`. */
type Tag = "undefined" | "number" | "bigint" | "date" | "map" | "set" | "object";

/** State values as JSON. What JSON lacks is written as `{ "$": [kind, value] }`. */
export function stateText(value: unknown): string {
  return JSON.stringify(tagged(value));
}

export function parseState(text: string): unknown {
  return text.includes('{"$":') ? untagged(JSON.parse(text)) : JSON.parse(text);
}

function tagged(value: unknown): unknown {
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return value;
  if (value === undefined) return { $: ["undefined"] };
  if (typeof value === "number" || typeof value === "bigint") return { $: [typeof value, String(value)] };
  if (value instanceof Date) return { $: ["date", tagged(value.getTime())] };
  if (Array.isArray(value)) return value.map(tagged);
  if (value instanceof Map) return { $: ["map", tagged([...value])] };
  if (value instanceof Set) return { $: ["set", tagged([...value])] };
  const prototype: unknown = typeof value === "object" ? Object.getPrototypeOf(value) : undefined;
  if (prototype !== Object.prototype && prototype !== null) {
    const kind = typeof value === "object" ? value.constructor.name : typeof value;
    throw invalid(
      `State can't hold a ${kind}.`,
      "Use plain objects, arrays, maps, sets, text, numbers, bigints and dates.",
    );
  }
  const entries = Object.entries(value as object).map(([key, inner]) => [key, tagged(inner)]);
  return Object.hasOwn(value as object, "$") ? { $: ["object", entries] } : Object.fromEntries(entries);
}

function untagged(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(untagged);
  if (!("$" in value)) return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, untagged(inner)]));
  const [kind, inner] = untagged(value.$) as [Tag, never];
  switch (kind) {
    case "number":
      return Number(inner);
    case "bigint":
      return BigInt(inner);
    case "date":
      return new Date(inner);
    case "map":
      return new Map(inner);
    case "set":
      return new Set(inner);
    case "object":
      return Object.fromEntries(inner);
    case "undefined":
      return undefined;
  }
}
