import type { Field, Type } from "protobufjs";
import * as given from "../schema-registry/given-values.ts";
import { type Given, misfit } from "../schema-registry/given-values.ts";
import type { Message } from "./fields.ts";
import { holdsJson, isPackedAsValue, isWrapper, packedType } from "./well-known.ts";

/** How the types that hold other values have those written. */
export interface Writers {
  valueFor(field: Field, value: Given): unknown;
  encodeMessage(type: Type, value: Given): Uint8Array;
}

/** The other way from `wellKnownJson`. Undefined for a value that must be given as its type's fields. */
export function wellKnownMessage(type: Type, value: Given, writers: Writers): Message | undefined {
  if (holdsJson(type)) return structured(type, value);
  if (type.fullName === ".google.protobuf.Any") return any(type, value, writers);
  if (given.asFields(value)) return undefined;
  if (isWrapper(type)) return { value: writers.valueFor(type.fieldsById[1] as Field, value) };
  switch (type.fullName) {
    case ".google.protobuf.Timestamp":
      return timestamp(given.asTime(value));
    case ".google.protobuf.Duration": {
      const [, seconds] = /^(.*)s$/.exec(String(value.value)) ?? [];
      return withNanos("seconds", seconds ? given.asUnits({ ...value, value: seconds }, 9) : given.asUnits(value, 6));
    }
    case ".google.protobuf.FieldMask": {
      const paths = typeof value.value === "string" ? value.value.split(",").filter(Boolean) : value.value;
      return Array.isArray(paths) && paths.every((path) => typeof path === "string") ? { paths } : undefined;
    }
    case ".confluent.type.Decimal":
      return confluentDecimal(value);
    case ".google.type.Money":
      return withNanos("units", given.asUnits(value, 9));
    case ".google.type.Date":
      return date(given.asLocalTime(value));
    default:
      return undefined;
  }
}

function timestamp(ms: number | undefined): Message | undefined {
  if (ms === undefined) return undefined;
  const seconds = Math.floor(ms / 1000);
  return { seconds, nanos: (ms - seconds * 1000) * 1_000_000 };
}

/** Both parts have the same sign. */
function withNanos(whole: string, nanos: bigint | undefined): Message | undefined {
  if (nanos === undefined) return undefined;
  const units = nanos / 1_000_000_000n;
  return BigInt.asIntN(64, units) === units
    ? { [whole]: String(units), nanos: Number(nanos % 1_000_000_000n) }
    : undefined;
}

function date(localMs: number | undefined): Message | undefined {
  const midnight = new Date(localMs ?? Number.NaN);
  if (!midnight.toJSON()?.endsWith("T00:00:00.000Z")) return undefined;
  return { year: midnight.getUTCFullYear(), month: midnight.getUTCMonth() + 1, day: midnight.getUTCDate() };
}

function confluentDecimal(value: Given): Message | undefined {
  const scale = String(value.value).split(".")[1]?.length ?? 0;
  const units = given.asUnits(value, scale);
  if (units === undefined) return undefined;
  return { value: given.signedBytes(units), precision: String(units).replace("-", "").length, scale };
}

function structured({ name }: Type, value: Given): Message {
  const message = jsonValue(value);
  const part = name === "Value" ? message : message[name === "Struct" ? "struct_value" : "list_value"];
  if (!part) throw misfit(value, name === "Struct" ? "an object" : "an array");
  return part as Message;
}

/** A `Value` holds a number as a double, so one that needs more digits goes as text. */
function jsonValue(value: Given): Message {
  const items = given.asItems(value);
  if (items) return { list_value: { values: items.map(jsonValue) } };
  const entries = given.asEntries(value);
  if (entries)
    return { struct_value: { fields: Object.fromEntries(entries.map(([key, inner]) => [key, jsonValue(inner)])) } };
  if (value.value === null) return { null_value: 0 };
  if (typeof value.value === "boolean") return { bool_value: value.value };
  if (typeof value.value === "number") return { number_value: value.value };
  return { string_value: value.value instanceof Date ? value.value.toISOString() : String(value.value) };
}

function any(type: Type, value: Given, { encodeMessage }: Writers): Message | undefined {
  const fields = given.asFields(value);
  const url = fields?.get("@type")?.value;
  if (typeof url !== "string") return undefined;
  const packed = packedType(type, url);
  const inner = fields?.get("value") ?? { ...value, value: null };
  if (packed && isPackedAsValue(packed)) return { type_url: url, value: encodeMessage(packed, inner) };
  const { "@type": _, ...own } = value.value as Message;
  const bytes = packed ? encodeMessage(packed, { ...value, value: own }) : given.asBytes(inner);
  if (!bytes) throw misfit(inner, `the base64 of a ${url}, which the schema doesn't declare`);
  return { type_url: url, value: bytes };
}
