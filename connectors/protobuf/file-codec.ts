import type { Type } from "protobufjs";
import { invalid } from "../../core/base/errors.ts";
import { fingerprint } from "../../core/base/fingerprint.ts";
import { remembered } from "../../core/base/remembered.ts";
import type { ValuePlan } from "../../core/ports/bulk-format.ts";
import type { DecodeContext, Decoded, DecodedKey, Encode, RawMessage, StreamLayout } from "../../core/ports/format.ts";
import { messageWith, plansFor } from "../schema-registry/bulk/plan-frames.ts";
import { unusual } from "../schema-registry/bulk/target.ts";
import { bufferOf, frameOf, type KeyOrMessage } from "../schema-registry/frame.ts";
import { keyText, unframedKey } from "../schema-registry/key-text.ts";
import { inNoVersions, type ReadPayload } from "../schema-registry/message-schema.ts";
import { Unreadable } from "../schema-registry/unreadable.ts";
import { everything, type Wanted, wantedBy } from "../schema-registry/wanted.ts";
import { encoderOf, keyWriter } from "../schema-registry/write-frames.ts";
import { describeForDecoding, shownName } from "./fields.ts";
import type { ProtobufFileOptions } from "./file-format.ts";
import { splitIndexes } from "./message-indexes.ts";
import { messageSchemaOf } from "./message-schema.ts";
import { loadProtoFile } from "./proto-files.ts";
import { planProtobuf } from "./proto-plan.ts";
import { protoReader } from "./proto-reader.ts";
import { messageNamed } from "./proto-schema.ts";

type Part = "key" | "value";
type Result = { readonly json: string } | { readonly reject: string };

/** Reads and writes the messages of a `.proto` file's types. */
export class FileCodec {
  /** Comments, layout and the types that its messages don't use are no part of it. */
  readonly fingerprint: string;
  readonly #value: Type;
  readonly #key: Type | undefined;

  constructor(options: ProtobufFileOptions, root: string) {
    const schema = loadProtoFile(options.file, options.importPaths ?? [], root);
    this.#value = messageNamed(schema, options.message);
    this.#key = options.keyMessage === undefined ? undefined : messageNamed(schema, options.keyMessage);
    this.fingerprint = fingerprint(
      JSON.stringify([this.#value, this.#key].map((type) => type && describeForDecoding(type))),
    );
  }

  /** A column that needs a field which the message lacks would make every message a reject. */
  checkColumns(stream: StreamLayout): void {
    try {
      this.#compileStrictly(stream);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      throw invalid(`No message can be read, since ${error.message}.`, "Change the stream's columns.");
    }
  }

  #compileStrictly(stream: StreamLayout): void {
    protoReader(this.#value, wantedBy(stream).value, ({ owner, name, isNullable }) => {
      if (isNullable) return undefined;
      const fields = Object.keys(this.#value.root.lookupType(`.${owner}`).fields);
      throw invalid(
        `A column reads the field "${name}", and ${owner} has none of that name.`,
        `Its fields are: ${fields.join(", ")}. Name one with .from(), or declare the column .nullable().`,
      );
    });
  }

  decode(messages: readonly RawMessage[], context: DecodeContext): Decoded[] {
    const readValue = partReader(this.#value, "value", context);
    const readKey = context.readsKey ? this.#keyReader(context) : undefined;
    return messages.map((message) => {
      const value = readValue(message);
      const key = message.key && "json" in value ? readKey?.(message) : undefined;
      return key && "reject" in key ? key : { ...value, ...key };
    });
  }

  decodeKeys(tombstones: readonly KeyOrMessage[], context: DecodeContext): DecodedKey[] {
    const readKey = this.#keyReader(context);
    return tombstones.map((tombstone) => (tombstone.key ? readKey(tombstone) : unframedKey(null)));
  }

  plan(prefixes: readonly Uint8Array[], context: DecodeContext): ValuePlan[] {
    if (context.readsKey && this.#key) return [];
    return plansFor(prefixes, context, (prefix, target) => {
      if (payloadOf(messageWith(prefix), "value").length > 0) unusual();
      return planProtobuf(this.#value, target, inNoVersions);
    });
  }

  async encoder(stream: StreamLayout): Promise<Encode> {
    const wanted = wantedBy(stream);
    const writeKey = this.#key && (await keyWriter(messageSchemaOf(this.#key, Buffer.of()), wanted.key));
    return encoderOf(await messageSchemaOf(this.#value, Buffer.of()).writer(wanted.value), writeKey);
  }

  #keyReader(context: DecodeContext): (message: KeyOrMessage) => DecodedKey {
    const read = this.#key && partReader(this.#key, "key", context);
    return (message) => {
      const result = read?.(message);
      if (result) return "reject" in result ? result : { key: keyText(result.json) };
      const text = frameOf(message, "key") ? undefined : unframedKey(message.key);
      if (text && "key" in text) return text;
      return { reject: 'The key is not text. If it is Protobuf, name its type with the option "keyMessage".' };
    };
  }
}

const readersOf = remembered((type: Type) =>
  remembered((wanted: Wanted): ReadPayload => protoReader(type, wanted, inNoVersions)),
);

function partReader(type: Type, part: Part, { stream }: DecodeContext): (message: KeyOrMessage) => Result {
  const read = readersOf(type)(stream ? wantedBy(stream)[part] : everything);
  return (message) => {
    try {
      return { json: read(payloadOf(message, part)) };
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      return { reject: `The ${part} can't be read as ${shownName(type)}: ${error.message}.` };
    }
  };
}

/** No message begins as a registry's frame does, since no field has the number 0. So a frame can be dropped. */
function payloadOf(message: KeyOrMessage, part: Part): Buffer {
  const frame = frameOf(message, part);
  return frame ? splitIndexes(frame).payload : bufferOf(message[part] ?? Buffer.of());
}
