import type { Type } from "protobufjs";
import type { MessageSchema } from "../schema-registry/message-schema.ts";
import { shownName } from "./fields.ts";
import { planProtobuf } from "./proto-plan.ts";
import { protoReader } from "./proto-reader.ts";
import { protoWriter } from "./proto-writer.ts";
import { isWrapper } from "./well-known.ts";

/** `prefix` is written before each message. */
export function messageSchemaOf(type: Type, prefix: Buffer): MessageSchema {
  return {
    name: shownName(type),
    fieldNames: isWrapper(type) ? undefined : Object.keys(type.fields),
    reader: (wanted, findLacked) => protoReader(type, wanted, findLacked),
    plan: (target, findLacked) => planProtobuf(type, target, findLacked),
    writer(wanted) {
      const write = protoWriter(type, wanted);
      return (value) => Buffer.concat([prefix, write(value)]);
    },
  };
}
