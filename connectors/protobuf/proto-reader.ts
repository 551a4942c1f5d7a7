import protobufjs, { type Field, type OneOf, type Type } from "protobufjs";
import { limits } from "../../core/base/limits.ts";
import { registryLimits } from "../schema-registry/limits.ts";
import {
  type FindLacked,
  inNoVersions,
  type ParsedSchema,
  type ReadPayload,
} from "../schema-registry/message-schema.ts";
import { Unreadable } from "../schema-registry/unreadable.ts";
import {
  everything,
  isNullable,
  type Wanted,
  wantedFields,
  wantedItems,
  wants,
  wantsWhole,
} from "../schema-registry/wanted.ts";
import { decodeMessage, tooDeep } from "./decode-message.ts";
import { defaultOf, hasDefault } from "./defaults.ts";
import { fieldNamed, isOneOf, type Message, mapOf, ownValue, type ProtoVersion, shownName } from "./fields.ts";
import { enumJson, integerOf, scalarJson, type ToJson } from "./scalars.ts";
import { amountJson, isAmountOf, wellKnownJson } from "./well-known.ts";

// protobufjs compiles a decoder for each type. Here each type is compiled again, for the columns that read it, so that a
// message costs no look-up by name, and a field that no column reads is never turned into text.

/** Gives undefined for a field that is not set and has no default. */
type FieldJson = (message: Message, depth: number) => string | undefined;

interface Compiling {
  readonly findLacked: FindLacked;
  /** For the types of which no column names a field. */
  readonly wholeMessages: Map<Type, ToJson>;
}

export function protoReader(type: Type, wanted: Wanted, findLacked: FindLacked): ReadPayload {
  const json = messageJson(type, wanted, { findLacked, wholeMessages: new Map() });
  return (payload) => json(decodeMessage(type, payload), 0);
}

function messageJson(type: Type, wanted: Wanted, compiling: Compiling): ToJson {
  const packing = { ...compiling, findLacked: inNoVersions };
  const json = wellKnownJson(type, wanted, {
    field: (field, inner) => fieldJson(field, inner, compiling),
    packed: (other, inner) => messageJson(other, inner, packing),
    packedFields: (other, inner) => oneDeeper(objectJson(other, inner, packing)),
  });
  return oneDeeper(json ?? objectJson(type, wanted, compiling));
}

function oneDeeper(json: ToJson): ToJson {
  return (message, depth) => {
    // The decoder has the same limit, but begins again at each `Any`.
    if (depth > registryLimits.protobufDepthMax) throw new Unreadable(tooDeep);
    return json(message, depth + 1);
  };
}

function objectJson(type: Type, wanted: Wanted, compiling: Compiling): ToJson {
  const named = wantedFields(wanted);
  const isOnlyWhole = named.size === 0 && wantsWhole(wanted);
  const known = isOnlyWhole ? compiling.wholeMessages.get(type) : undefined;
  if (known) return known;
  const entries: { label: string; json: FieldJson }[] = [];
  const object: ToJson = (message, depth) => {
    let text = "";
    for (const { label, json } of entries) {
      const value = json(message as Message, depth);
      if (value !== undefined) text = extended(text, label + value);
    }
    return `{${text}}`;
  };
  // Listed before its fields are, since they may refer to it.
  if (isOnlyWhole) compiling.wholeMessages.set(type, object);
  const add = (name: string, json: FieldJson): void => {
    entries.push({ label: `${JSON.stringify(name)}:`, json });
  };
  const whole = wantsWhole(wanted) ? type.fieldsArray.toSorted((a, b) => a.id - b.id) : [];
  for (const field of whole) add(field.name, fieldJson(field, named.get(field.name) ?? everything, compiling));
  for (const [name, inner] of named)
    if (!whole.some((field) => field.name === name)) add(name, namedJson(type, name, inner, compiling));
  return object;
}

function namedJson(type: Type, name: string, wanted: Wanted, compiling: Compiling): FieldJson {
  const member = fieldNamed(type, name);
  if (member) return isOneOf(member) ? oneOfJson(member) : fieldJson(member, wanted, compiling);
  if (isAmountOf(type, name)) return amountJson;
  const found = standInFor(type, name, wanted, compiling.findLacked);
  return "field" in found ? fieldJson(found.field, wanted, compiling) : () => found.json;
}

/** For a name that the writer's message lacks: its field of another name, or the JSON that every message gets, if any. */
export function standInFor(
  type: Type,
  name: string,
  wanted: Wanted,
  findLacked: FindLacked,
): { readonly field: Field } | { readonly json: string | undefined } {
  const lacked = { owner: shownName(type), name, isNullable: isNullable(wanted) };
  const other = findLacked(lacked, (versions) => earliestField(versions, type, name));
  if (!other) return { json: undefined };
  // A field is its number, so the writer may have it under another name.
  const renamed = type.fieldsById[other.id];
  if (renamed) return { field: renamed };
  return { json: lacked.isNullable && !hasDefault(other) ? undefined : unsetJson(other, wanted, findLacked) };
}

/** What a message that doesn't have the field gives for it, if anything. */
export function unsetJson(field: Field, wanted: Wanted, findLacked: FindLacked): string | undefined {
  return fieldJson(field, wanted, { findLacked, wholeMessages: new Map() })({}, 0);
}

/** The earliest, so that no version which is registered later can change a record's row. */
function earliestField(versions: readonly ParsedSchema[], type: Type, name: string): Field | undefined {
  for (const version of versions) {
    const same = version.type === "PROTOBUF" ? (version as ProtoVersion).root.lookup(type.fullName) : null;
    const member = same instanceof protobufjs.Type ? fieldNamed(same, name) : undefined;
    if (member && !isOneOf(member)) return member;
  }
  return undefined;
}

/** The name of the field that is set. */
function oneOfJson({ oneof: names }: OneOf): FieldJson {
  return (message) => {
    const name = names.find((each) => Object.hasOwn(message, each));
    return name && `"${name}"`;
  };
}

function fieldJson(field: Field, wanted: Wanted, compiling: Compiling): FieldJson {
  const { name } = field;
  const map = mapOf(field);
  if (map) {
    const json = mapJson(map, wanted, compiling);
    return (message, depth) => json(entriesOf(field, ownValue(message, name)), depth);
  }
  if (field.repeated) {
    const item = valueJson(field, wantedItems(wanted), compiling);
    return (message, depth) => `[${joined((ownValue(message, name) ?? []) as unknown[], (each) => item(each, depth))}]`;
  }
  const json = valueJson(field, wanted, compiling);
  const canBeUnset = Boolean(field.hasPresence) || field.resolvedType instanceof protobufjs.Type;
  // Only one member of a oneof has a value, whatever defaults the others declare.
  const unset = field.partOf || (canBeUnset && !hasDefault(field)) ? undefined : json(defaultOf(field), 0);
  return (message, depth) => (Object.hasOwn(message, name) ? json(message[name], depth) : unset);
}

/** For one value of a field, or one item if it has many. */
function valueJson({ resolvedType, type }: Field, wanted: Wanted, compiling: Compiling): ToJson {
  if (resolvedType instanceof protobufjs.Type) return messageJson(resolvedType, wanted, compiling);
  return resolvedType ? enumJson(resolvedType, wanted) : scalarJson(type);
}

type Entries = ReadonlyMap<string, unknown>;

/** An object, or for a list, its entries as `{ key, value }`. */
function mapJson(
  { keyType, value }: NonNullable<ReturnType<typeof mapOf>>,
  wanted: Wanted,
  compiling: Compiling,
): (entries: Entries, depth: number) => string {
  if (wants(wanted, "list")) {
    const json = valueJson(value, wantedFields(wantedItems(wanted)).get("value") ?? everything, compiling);
    const keyJson = keyType === "bool" ? String : JSON.stringify;
    return (entries, depth) =>
      `[${joined(entries, ([key, inner]) => `{"key":${keyJson(key)},"value":${json(inner, depth)}}`)}]`;
  }
  const named = new Map([...wantedFields(wanted)].map(([key, inner]) => [key, valueJson(value, inner, compiling)]));
  const other = wantsWhole(wanted) ? valueJson(value, everything, compiling) : undefined;
  return (entries, depth) => {
    const read = other ? entries : [...entries].filter(([key]) => named.has(key));
    const entry = ([key, inner]: [string, unknown]): string =>
      `${JSON.stringify(key)}:${(named.get(key) ?? other)?.(inner, depth)}`;
    return `{${joined(read, entry)}}`;
  };
}

/** By their keys as text. */
function entriesOf(field: Field, decoded: unknown): Entries {
  const { keyType = "", value } = mapOf(field) ?? {};
  if (field.map) {
    // protobufjs keeps a key of 64 bits as its eight bytes, unless the entry leaves out a key of 0.
    const unhashed = (key: string): string =>
      key === "0" ? key : String(integerOf(protobufjs.util.longFromHash(key, /^(uint|fixed)/.test(keyType))));
    const entries = Object.entries(decoded ?? {});
    return new Map(keyType.endsWith("64") ? entries.map(([key, inner]) => [unhashed(key), inner]) : entries);
  }
  const keyOf = ({ key }: Message): string => String(keyType.endsWith("64") ? integerOf(key) : key);
  const unset = value?.resolvedType instanceof protobufjs.Type ? {} : undefined;
  return new Map(((decoded ?? []) as Message[]).map((entry) => [keyOf(entry), entry.value ?? unset]));
}

function joined<T>(items: Iterable<T>, json: (item: T) => string): string {
  let text = "";
  for (const item of items) text = extended(text, json(item));
  return text;
}

/** An empty message takes two bytes, and its defaults may take thousands of characters, so the length is watched. */
function extended(members: string, member: string): string {
  if (members.length + member.length > limits.recordBytesMax)
    throw new Unreadable(`it grows past ${limits.recordBytesMax} characters of JSON`);
  return members ? `${members},${member}` : member;
}
