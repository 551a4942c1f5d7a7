import type { Type } from "protobufjs";
import { invalid } from "../../core/base/errors.ts";
import { remembered } from "../../core/base/remembered.ts";
import type { SchemaSource } from "../schema-registry/message-schema.ts";
import { Unreadable } from "../schema-registry/unreadable.ts";
import { type Wanted, wantedFields } from "../schema-registry/wanted.ts";
import { fieldNamed, isMapEntry, type ProtoVersion, shownName } from "./fields.ts";
import { indexBytes, splitIndexes } from "./message-indexes.ts";
import { messageSchemaOf } from "./message-schema.ts";
import { messageNamed, messagesIn, type ProtoSchema, parseProto } from "./proto-schema.ts";
import { SchemaFault } from "./schema-fault.ts";

/** The schema itself is last, after those that it refers to. */
export function parseRegistered(sources: readonly SchemaSource[]): ProtoVersion {
  const schema = parseSources(sources);
  const messageOf = remembered((type: Type) => messageSchemaOf(type, indexBytes(indexesOf(schema, type))));
  return {
    type: "PROTOBUF",
    root: schema.root,
    messageIn(frame) {
      const { indexes, payload } = splitIndexes(frame);
      return { message: messageOf(messageAt(schema, indexes)), payload };
    },
    messageToWrite: (wanted, name) =>
      messageOf(name === undefined ? messageThatFits(schema, wanted) : messageNamed(schema, name)),
  };
}

function parseSources(sources: readonly SchemaSource[]): ProtoSchema {
  const referred = sources.slice(0, -1);
  try {
    return parseProto(sources.at(-1) as SchemaSource, (path) => referred.findLast(({ name }) => name === path));
  } catch (error) {
    if (error instanceof SchemaFault) throw new Unreadable(`the schema is not valid Protobuf (${error.message})`);
    throw error;
  }
}

function messageAt({ messages }: ProtoSchema, indexes: readonly number[]): Type {
  let type: Type | undefined;
  for (const index of indexes) {
    type = (type ? messagesIn(type) : messages)[index];
    if (!type) break;
  }
  if (type) return type;
  throw new Unreadable(`the schema has no message at the indexes [${indexes.join(", ")}]`);
}

function indexesOf(schema: ProtoSchema, type: Type): number[] {
  if (schema.messages.includes(type)) return [schema.messages.indexOf(type)];
  const parent = type.parent as Type;
  if ("fields" in parent) return [...indexesOf(schema, parent), messagesIn(parent).indexOf(type)];
  throw invalid(
    `${shownName(type)} is in a file that the schema imports, so no frame can name it.`,
    'Set "message" to one of the schema\'s own messages.',
  );
}

/** Serializers take the first message by default. Another is chosen only if it alone has the fields that columns read. */
function messageThatFits({ messages }: ProtoSchema, wanted: Wanted): Type {
  const names = [...wantedFields(wanted).keys()];
  const withNested = (type: Type): Type[] => [type, ...messagesIn(type).flatMap(withNested)];
  const all = messages.flatMap(withNested).filter((type) => !isMapEntry(type));
  const fitting = all.filter((type) => names.every((name) => fieldNamed(type, name)));
  const [first] = all;
  const chosen = first && (all.length === 1 || fitting[0] === first) ? first : fitting.length === 1 && fitting[0];
  if (chosen) return chosen;
  throw invalid(
    "The columns don't show which of the schema's messages to write.",
    `Set the format's "message" to one of: ${all.map(shownName).join(", ")}.`,
  );
}
