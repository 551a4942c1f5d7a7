import type { Enum, Long } from "protobufjs";
import { exactIntegerJson, floatJson, shortestFloat } from "../schema-registry/scalar-json.ts";
import { type Wanted, wants } from "../schema-registry/wanted.ts";

/** Turns a decoded value into JSON. `depth` counts the messages around it. */
export type ToJson = (value: unknown, depth: number) => string;

/** A number where that is exact, and otherwise a bigint. */
export function integerOf(value: unknown): number | bigint {
  if (typeof value !== "object" || value === null) return Number(value ?? 0);
  const { low, high, unsigned } = value as Long;
  const upper = unsigned ? high >>> 0 : high;
  const near = upper * 2 ** 32 + (low >>> 0);
  return Number.isSafeInteger(near) ? near : (BigInt(upper) << 32n) + BigInt(low >>> 0);
}

export function bytesOf(value: unknown): Buffer {
  return Buffer.isBuffer(value) ? value : Buffer.from((value ?? []) as Uint8Array);
}

export function scalarJson(type: string): ToJson {
  if (type === "string") return (value) => JSON.stringify(value);
  if (type === "bytes") return (value) => `"${bytesOf(value).toString("base64")}"`;
  if (type === "double") return (value) => floatJson(value as number);
  if (type === "float") return (value) => floatJson(shortestFloat(value as number));
  return type.endsWith("64") ? (value) => exactIntegerJson(integerOf(value)) : String;
}

/** A value's name, unless only numbers are wanted. One that the schema doesn't list is its number. */
export function enumJson(values: Enum, wanted: Wanted): ToJson {
  if (values.fullName === ".google.protobuf.NullValue") return () => "null";
  if (wants(wanted, "int", "bigint") && !wants(wanted, "string")) return String;
  // Of several names for one number, the first is used.
  const names = new Map(
    Object.entries(values.values)
      .toReversed()
      .map(([name, number]) => [number, `"${name}"`]),
  );
  return (value) => names.get(value as number) ?? String(value);
}
