import avsc, { type Schema, type Type } from "avsc";
import { messageOf } from "../../core/base/errors.ts";
import { parseJsonExactly } from "../../core/base/schema/values.ts";
import type { Annotation } from "./avro-logical.ts";
import { avroReader } from "./avro-reader.ts";
import { type AvroField, type AvroSchema, type AvroTypes, isAvro, isRecord } from "./avro-types.ts";
import { avroWriter } from "./avro-writer.ts";
import type { MessageSchema, SchemaSource } from "./message-schema.ts";
import { Unreadable } from "./unreadable.ts";

/** The schema itself is last, after those that it refers to. */
export function parseAvro(sources: readonly SchemaSource[]): AvroSchema {
  // Two subjects may hold the same schema, and its names can be defined only once.
  const types = parseTypes([...new Set(sources.map(({ text }) => text))]);
  const { root } = types;
  const message: MessageSchema = {
    name: root.name ?? root.typeName,
    fieldNames: isRecord(root) ? root.fields.map(({ name }) => name) : undefined,
    reader: (wanted, findLacked, readerSchema) =>
      avroReader(types, root, wanted, readerSchema && isAvro(readerSchema) ? readerSchema.types : findLacked),
    writer: (wanted) => avroWriter(types, wanted),
  };
  return { type: "AVRO", types, messageIn: ({ payload }) => ({ message, payload }), messageToWrite: () => message };
}

type Declaration = Annotation & { readonly type?: unknown; readonly fields?: unknown };

function parseTypes(texts: readonly string[]): AvroTypes {
  const annotations = new Map<Type, Annotation>();
  const defaults = new Map<AvroField, unknown>();

  function annotated(schema: Declaration, options: object): Type | undefined {
    const { logicalType, ...plain } = schema;
    const isPrimitive = ["int", "long", "bytes", "string"].includes(String(plain.type));
    if (logicalType === undefined && !(isPrimitive && "connect.name" in plain)) return undefined;
    // avsc shares one object among the uses of a primitive, and this use needs its own.
    const type = avsc.Type.forSchema(plain as Schema, isPrimitive ? {} : options);
    if (isPrimitive || plain.type === "fixed") annotations.set(type, schema);
    return type;
  }

  // Registries accept some defaults that avsc would not, and avsc can't hold a long exactly. So it is shown none.
  function withDefaultsSetAside(schema: Declaration, options: object): Type | undefined {
    const fields: Record<string, unknown>[] = Array.isArray(schema.fields) ? schema.fields : [];
    if (![schema, ...fields].some((declared) => "default" in declared)) return undefined;
    const plain = { ...withoutDefault(schema), fields: fields.map(withoutDefault) };
    const type = avsc.Type.forSchema(plain as Schema, options);
    for (const [at, field] of (isRecord(type) ? type.fields : []).entries())
      if (fields[at]?.default !== undefined) defaults.set(field, fields[at].default);
    return type;
  }

  const typeHook = (schema: Schema, options: object): Type | undefined => {
    if (typeof schema !== "object" || Array.isArray(schema) || avsc.Type.isType(schema)) return undefined;
    return annotated(schema as Declaration, options) ?? withDefaultsSetAside(schema as Declaration, options);
  };
  const registry: Record<string, Type> = {};
  try {
    const options = { registry, typeHook, wrapUnions: true };
    const root = texts.map((text) => avsc.Type.forSchema(parseJsonExactly(text) as Schema, options)).at(-1) as Type;
    return { text: texts.at(-1) ?? "", root, records: Object.values(registry).filter(isRecord), annotations, defaults };
  } catch (error) {
    throw new Unreadable(`the schema is not valid Avro (${messageOf(error).slice(0, 200)})`);
  }
}

function withoutDefault(declared: object): object {
  return Object.fromEntries(Object.entries(declared).filter(([name]) => name !== "default"));
}
