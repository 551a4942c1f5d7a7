import type { Schema, Type, types } from "avsc";
import { messageOf } from "../../core/base/errors.ts";
import { AvroCursor } from "./avro-cursor.ts";
import { type Annotation, bytesJson, integerJson } from "./avro-logical.ts";
import { registryLimits } from "./limits.ts";
import { Unreadable } from "./unreadable.ts";

type Read = (cursor: AvroCursor) => void;
type Annotations = ReadonlyMap<Type, Annotation>;

export interface AvroSchema {
  readonly root: Type;
  /** The logical types, which avsc's own types don't keep. */
  readonly annotations: Annotations;
}

/** Makes the function that turns Avro bytes into JSON. */
export function avroReader({ root, annotations }: AvroSchema): (payload: Buffer) => string {
  const read = readerOf(root, annotations, new Map());
  return (payload) => {
    const cursor = new AvroCursor(payload);
    read(cursor);
    if (cursor.left > 0) throw new Unreadable(`${cursor.left} bytes are left over`);
    return cursor.json;
  };
}

/** The writer's schema is last, after those it refers to. */
export async function parseAvro(schemas: readonly string[]): Promise<AvroSchema> {
  const { default: avsc } = await import("avsc");
  const annotations = new Map<Type, Annotation>();
  const typeHook = (schema: Schema, options: object): Type | undefined => {
    const { logicalType, ...plain } = (typeof schema === "object" ? schema : {}) as Annotation & { type?: string };
    const isPrimitive = ["int", "long", "bytes", "string"].includes(plain.type ?? "");
    if (logicalType === undefined && !(isPrimitive && "connect.name" in plain)) return undefined;
    // avsc shares one object among the uses of a primitive, and this use needs its own.
    const type = avsc.Type.forSchema(plain as Schema, isPrimitive ? {} : options);
    if (isPrimitive || plain.type === "fixed") annotations.set(type, schema as Annotation);
    return type;
  };
  // Defaults play no part in reading with the writer's schema, and registries accept some that avsc would not.
  const withoutDefaults = (name: string, value: unknown): unknown => (name === "default" ? undefined : value);
  const registry = {};
  try {
    const parsed = schemas.map((text) =>
      avsc.Type.forSchema(JSON.parse(text, withoutDefaults), { registry, typeHook, wrapUnions: true }),
    );
    return { root: parsed.at(-1) as Type, annotations };
  } catch (error) {
    throw new Unreadable(`the schema is not valid Avro (${messageOf(error).slice(0, 200)})`);
  }
}

function readerOf(type: Type, annotations: Annotations, records: Map<Type, Read>): Read {
  const inner = (of: unknown): Read => records.get(of as Type) ?? readerOf(of as Type, annotations, records);
  const annotation = annotations.get(type) ?? {};
  switch (type.typeName) {
    case "null":
      return (cursor) => cursor.write("null");
    case "boolean":
      return (cursor) => {
        const [byte = 0] = cursor.take(1);
        if (byte > 1) throw new Unreadable("a boolean is neither 0 nor 1");
        cursor.write(String(byte === 1));
      };
    case "int":
    case "long": {
      const json = integerJson(annotation);
      return (cursor) => cursor.write(json(type.typeName === "int" ? cursor.int() : cursor.long()));
    }
    case "float":
      return (cursor) => cursor.write(floatJson(cursor.take(4).readFloatLE()));
    case "double":
      return (cursor) => cursor.write(floatJson(cursor.take(8).readDoubleLE()));
    case "string":
      return (cursor) => cursor.write(JSON.stringify(cursor.string()));
    case "bytes":
    case "fixed": {
      const json = bytesJson(annotation);
      const size = type.typeName === "fixed" ? (type as types.FixedType).size : undefined;
      return (cursor) => cursor.write(json(cursor.take(size ?? cursor.int())));
    }
    case "enum": {
      const symbols = (type as types.EnumType).symbols.map((symbol) => JSON.stringify(symbol));
      return (cursor) => cursor.write(cursor.oneOf(symbols, "an enum symbol"));
    }
    case "array":
      return blocks("[", inner((type as types.ArrayType).itemsType), "]");
    case "map": {
      const value = inner((type as types.MapType).valuesType);
      const entry: Read = (cursor) => {
        cursor.write(`${JSON.stringify(cursor.string())}:`);
        value(cursor);
      };
      return blocks("{", entry, "}");
    }
    case "record":
    case "error": {
      const fields: { label: string; read: Read }[] = [];
      const record = nested("{", "}", (cursor) => {
        for (const { label, read } of fields) {
          cursor.write(label);
          read(cursor);
        }
      });
      // Listed before its fields are, since they may refer to it.
      records.set(type, record);
      for (const [at, field] of (type as types.RecordType).fields.entries())
        fields.push({ label: `${at > 0 ? "," : ""}${JSON.stringify(field.name)}:`, read: inner(field.type) });
      return record;
    }
    default: {
      const branches = (type as types.WrappedUnionType).types.map(inner);
      return (cursor) => cursor.oneOf(branches, "a union branch")(cursor);
    }
  }
}

function floatJson(value: number): string {
  return Number.isFinite(value) ? String(value) : `"${value}"`;
}

function nested(open: string, close: string, contents: Read): Read {
  return (cursor) => {
    if (++cursor.depth > registryLimits.depthMax) throw new Unreadable(`it nests over ${registryLimits.depthMax} deep`);
    cursor.write(open);
    contents(cursor);
    cursor.write(close);
    cursor.depth--;
  };
}

/** Every item writes something, so the bound on the JSON also ends a corrupt count. */
function blocks(open: string, item: Read, close: string): Read {
  return nested(open, close, (cursor) => {
    let separator = "";
    for (let count = cursor.int(); count !== 0; count = cursor.int()) {
      // A negative count is followed by the block's size in bytes.
      if (count < 0) cursor.long();
      for (let left = Math.abs(count); left > 0; left--) {
        cursor.write(separator);
        item(cursor);
        separator = ",";
      }
    }
  });
}
