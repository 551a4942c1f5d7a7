import protobufjs, { type Enum, type Field, type Type } from "protobufjs";
import { invalid, messageOf } from "../../core/base/errors.ts";
import * as given from "../schema-registry/given-values.ts";
import { type Given, misfit, unknownField } from "../schema-registry/given-values.ts";
import type { WritePayload } from "../schema-registry/message-schema.ts";
import { everything, type Wanted } from "../schema-registry/wanted.ts";
import { fieldNamed, isOneOf, type Message, mapOf, shownName } from "./fields.ts";
import { isAmountOf } from "./well-known.ts";
import { wellKnownMessage } from "./well-known-writers.ts";

export function protoWriter(type: Type, wanted: Wanted): WritePayload {
  return (value) => encodeMessage(type, { value, wanted, path: "" });
}

function encodeMessage(type: Type, value: Given): Uint8Array {
  const message = messageFrom(type, value);
  try {
    return type.encode(message).finish();
  } catch (error) {
    throw invalid(`It can't be written as ${shownName(type)}: ${messageOf(error)}.`, "Give values that nest less.");
  }
}

function messageFrom(type: Type, value: Given): Message {
  const message = wellKnownMessage(type, value, { valueFor, encodeMessage }) ?? fromFields(type, value);
  if (!message) throw misfit(value, shownName(type));
  return message;
}

function fromFields(type: Type, value: Given): Message | undefined {
  const fields = given.asFields(value);
  if (!fields) return undefined;
  const message: Message = {};
  for (const [name, inner] of fields) {
    if (isAmountOf(type, name) && inner.value !== null) {
      Object.assign(message, messageFrom(type, inner));
      continue;
    }
    const member = fieldNamed(type, name);
    if (inner.value === null || (member && isOneOf(member))) continue;
    if (!member) throw unknownField(inner);
    const rival = member.partOf?.oneof.find((other) => other !== member.name && Object.hasOwn(message, other));
    if (rival) {
      const problem = `Fields "${rival}" and "${member.name}" are in one oneof, and both have values.`;
      throw invalid(problem, "Declare their columns .nullable(), and give only one of them.");
    }
    message[member.name] = fieldValue(member, inner);
  }
  const lacking = type.fieldsArray.find((field) => field.required && !Object.hasOwn(message, field.name));
  if (lacking) throw misfit({ value: null, wanted: everything, path: given.pathTo(value, lacking.name) }, lacking.type);
  return message;
}

function fieldValue(field: Field, value: Given): unknown {
  const map = mapOf(field);
  if (!map && !field.repeated) return valueFor(field, value);
  const result = map
    ? entriesIn(value)?.map(([key, inner]) => ({ key: keyFor(map.keyType, key), value: valueFor(map.value, inner) }))
    : given.asItems(value)?.map((item) => valueFor(field, item));
  if (!result) throw misfit(value, map ? "a map" : "repeated");
  if (!field.map) return result;
  return Object.fromEntries((result as Message[]).map((entry) => [entry.key, entry.value]));
}

/** From an object, or from a list of `{ key, value }`. */
function entriesIn(map: Given): (readonly [key: Given, value: Given])[] | undefined {
  const listed = given.asItems(map)?.map((item) => {
    const fields = given.asFields(item);
    const [key, value] = [fields?.get("key"), fields?.get("value")];
    if (!key || !value) throw misfit(item, "an entry with a key and a value");
    return [key, value] as const;
  });
  const named = given.asEntries(map);
  return listed ?? named?.map(([key, value]) => [{ ...value, value: key, wanted: everything }, value]);
}

function keyFor(type: string, key: Given): unknown {
  const isBoolean = type === "bool" && ["true", "false"].includes(String(key.value));
  return scalarFor(type, isBoolean ? { ...key, value: String(key.value) === "true" } : key);
}

/** One value of a field, or one item if it has many. */
function valueFor({ resolvedType, type }: Field, value: Given): unknown {
  if (resolvedType instanceof protobufjs.Type) return messageFrom(resolvedType, value);
  return resolvedType ? enumFor(resolvedType, value) : scalarFor(type, value);
}

function enumFor({ values }: Enum, value: Given): number {
  const name = String(value.value);
  const number = Object.hasOwn(values, name) ? values[name] : given.asInteger(value, 32);
  if (number === undefined) throw misfit(value, `one of ${Object.keys(values).join(", ")}`);
  return Number(number);
}

function scalarFor(type: string, value: Given): unknown {
  const scalar = asScalar(type, value);
  if (scalar === undefined) throw misfit(value, type);
  return scalar;
}

function asScalar(type: string, value: Given): unknown {
  if (type === "string") return given.asText(value)?.replace(/\p{Surrogate}/gu, "\ufffd");
  if (type === "bytes") return given.asBytes(value);
  if (type === "bool") return given.asBoolean(value);
  if (type === "float" || type === "double") return given.asFloat(value, type === "float" ? 32 : 64);
  const bits = type.endsWith("64") ? 64 : 32;
  const integer = given.asInteger(value, bits, !/^(uint|fixed)/.test(type));
  if (integer === undefined) return undefined;
  // protobufjs takes a larger integer as text.
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : String(integer);
}
