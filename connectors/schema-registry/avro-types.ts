import type { Type, types } from "avsc";
import type { Annotation } from "./avro-logical.ts";
import type { ParsedSchema } from "./message-schema.ts";

export type AvroField = types.RecordType["fields"][number];

/** An Avro schema as avsc has parsed it, and what avsc's own types don't keep. */
export interface AvroTypes {
  readonly text: string;
  readonly root: Type;
  readonly records: readonly types.RecordType[];
  readonly annotations: ReadonlyMap<Type, Annotation>;
  /** As the schema spells them, except that an integer past 2^53 is text. */
  readonly defaults: ReadonlyMap<AvroField, unknown>;
}

export interface AvroSchema extends ParsedSchema {
  readonly types: AvroTypes;
}

export function isAvro(schema: ParsedSchema): schema is AvroSchema {
  return schema.type === "AVRO";
}

export function isRecord(type: Type): type is types.RecordType {
  return type.typeName === "record" || type.typeName === "error";
}

/** Its name, and then its aliases. */
export function namesOf(named: AvroField | Type): string[] {
  return [named.name ?? "", ...(named.aliases ?? [])];
}
