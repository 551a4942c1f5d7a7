import protobufjs, { type Field, type MapField, type OneOf, type Root, type Type } from "protobufjs";
import type { ParsedSchema } from "../schema-registry/message-schema.ts";

/** A message as protobufjs decodes and encodes it. Only the fields that were set are its own properties. */
export type Message = Record<string, unknown>;

/** A registered version of a schema. */
export interface ProtoVersion extends ParsedSchema {
  readonly root: Root;
}

export function shownName({ fullName }: Type): string {
  return fullName.slice(1);
}

function camelCase(name: string): string {
  return name.replace(/_+(.?)/g, (_, letter: string) => letter.toUpperCase());
}

/** A column may spell a name as the schema does, as its `json_name`, in camelCase or in snake_case. */
export function fieldNamed(type: Type, name: string): Field | OneOf | undefined {
  const fields = type.fieldsArray;
  // protobufjs makes a oneof of each optional field.
  const all = [...fields, ...type.oneofsArray.filter((oneof) => !oneof.isProto3Optional)];
  return (
    all.find((each) => each.name === name) ??
    fields.find((field) => field.jsonName === name) ??
    all.find((each) => camelCase(each.name) === camelCase(name))
  );
}

export function isOneOf(member: Field | OneOf): member is OneOf {
  return member instanceof protobufjs.OneOf;
}

export function isMapEntry(type: unknown): type is Type {
  return type instanceof protobufjs.Type && Boolean(type.getOption("map_entry") ?? type.getOption("mapEntry"));
}

/** A map's type of key, and the field that describes its values. Java registers a map as a list of entries. */
export function mapOf(field: Field): { readonly keyType: string; readonly value: Field } | undefined {
  if (field.map) return { keyType: (field as unknown as MapField).keyType, value: field };
  const { 1: key, 2: value } = field.repeated && isMapEntry(field.resolvedType) ? field.resolvedType.fieldsById : {};
  return key && value && { keyType: key.type, value };
}

export function ownValue(message: Message, name: string): unknown {
  return Object.hasOwn(message, name) ? message[name] : undefined;
}

/** All that decides how a type's messages are read. An `Any` may hold any type of the schema. */
export function describeForDecoding(start: Type): unknown[] {
  const types = new Set([start]);
  const described: unknown[] = [];
  const addAllIn = (namespace: object): void => {
    if (namespace instanceof protobufjs.Type) types.add(namespace);
    if (namespace instanceof protobufjs.Namespace) namespace.nestedArray.forEach(addAllIn);
  };
  // A set's iteration also visits what is added on the way.
  for (const type of types) {
    if (type.fullName === ".google.protobuf.Any") addAllIn(type.root);
    for (const field of type.fieldsArray.toSorted((a, b) => a.id - b.id)) {
      const { id, name, jsonName, resolvedType: inner, repeated, required, partOf } = field;
      if (inner instanceof protobufjs.Type) types.add(inner);
      const holds = inner instanceof protobufjs.Enum ? { ...inner.values } : (inner?.fullName ?? field.type);
      const presence = [repeated, required, Boolean(field.hasPresence), partOf?.name, field.getOption("default")];
      described.push([type.fullName, id, name, jsonName, holds, mapOf(field)?.keyType, ...presence]);
    }
  }
  return described;
}
