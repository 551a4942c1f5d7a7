import { messageOf } from "../../core/base/errors.ts";
import { parseAvroTypes } from "./avro-parser.ts";
import { avroReader, type Evolution } from "./avro-reader.ts";
import { type AvroSchema, type AvroTypes, branchName, isAvro } from "./avro-types.ts";
import { avroWriter } from "./avro-writer.ts";
import { planAvro } from "./bulk/avro-plan.ts";
import type { FindLacked, MessageSchema, ParsedSchema, SchemaSource } from "./message-schema.ts";
import { Unreadable } from "./unreadable.ts";

/** The schema itself is last, after those that it refers to. */
export function parseAvro(sources: readonly SchemaSource[]): AvroSchema {
  const types = typesIn(sources);
  const { root } = types;
  const message: MessageSchema = {
    name: branchName(root),
    fieldNames: root.kind === "record" ? root.fields.map(({ name }) => name) : undefined,
    reader: (wanted, findLacked, readerSchema) =>
      avroReader(types, root, wanted, evolutionOf(findLacked, readerSchema)),
    plan: (target, findLacked, readerSchema) => planAvro(types, target, evolutionOf(findLacked, readerSchema)),
    writer: (wanted) => avroWriter(root, wanted),
  };
  return { type: "AVRO", types, messageIn: ({ payload }) => ({ message, payload }), messageToWrite: () => message };
}

function evolutionOf(findLacked: FindLacked, readerSchema: ParsedSchema | undefined): Evolution {
  return readerSchema && isAvro(readerSchema) ? readerSchema.types : findLacked;
}

function typesIn(sources: readonly SchemaSource[]): AvroTypes {
  try {
    return parseAvroTypes(sources.map(({ text }) => text));
  } catch (error) {
    throw new Unreadable(`the schema is not valid Avro (${messageOf(error).slice(0, 200)})`);
  }
}
