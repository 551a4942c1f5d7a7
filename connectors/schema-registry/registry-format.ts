import type { DecodeContext, Decoded, Format, FormatNotes, RawMessage } from "../../core/ports/format.ts";
import { indexedPrefixLength } from "../protobuf/message-indexes.ts";
import { compilePlan } from "./bulk/compile-plan.ts";
import { planFrames } from "./bulk/plan-frames.ts";
import { type Frame, frameOf, idLength, schemaHeaders } from "./frame.ts";
import { keyText, unframedKey } from "./key-text.ts";
import type { ParsedSchema, SchemaType } from "./message-schema.ts";
import { frameReader, type ReadFrame, type Reading } from "./read-frames.ts";
import { RegistryClient } from "./registry-client.ts";
import type { RegistryOptions } from "./registry-http.ts";
import { subjectHistory } from "./subject-history.ts";
import { wantedBy } from "./wanted.ts";
import { frameEncoder } from "./write-frames.ts";
import { WriterSchemas } from "./writer-schemas.ts";

export interface RegistryFormatOptions {
  readonly registry: RegistryOptions;
  /** The subject that has the versions of the values' schema. By default, the topic's name and "-value". */
  readonly subject?: string | undefined;
}

interface Particulars {
  readonly name: string;
  readonly type: SchemaType;
  /** The only type of message that the stream takes. */
  readonly messageName?: string | undefined;
  /** A reader's schema, which takes the place of the subject's versions. */
  readonly reader?: { readonly text: string; parse(): Promise<ParsedSchema> } | undefined;
}

/** Messages whose schemas are in a Confluent-compatible registry. */
export function registryFormat(options: RegistryFormatOptions, particulars: Particulars): Format {
  const { subject } = options;
  const { name, type, messageName, reader } = particulars;
  const schemas = new WriterSchemas(new RegistryClient(options.registry));
  /** Those of each project that is open with this format. */
  const openNotes: FormatNotes[] = [];

  async function readingOf(context: DecodeContext): Promise<Reading> {
    const { stream, signal } = context;
    const wanted = stream && wantedBy(stream);
    const evolution = reader
      ? { readerSchema: await reader.parse() }
      : {
          versionsFor:
            stream && subjectHistory({ schemas, topic: stream.topic, subject, notes: openNotes.at(-1), signal }),
        };
    return { schemas, type, messageName, wanted, topic: stream?.topic, subject, ...evolution, signal };
  }

  const choices = [subject, messageName, reader?.text];
  return {
    kind: "format",
    // The address is no part of the identity: a registry that moves still gives the same schemas.
    identity: choices.every((choice) => choice === undefined) ? name : JSON.stringify([name, ...choices]),
    async open({ notes }) {
      await reader?.parse();
      openNotes.push(notes);
      return { close: () => void openNotes.splice(openNotes.indexOf(notes), 1) };
    },
    async decode(messages, context) {
      const framed = messages.map((message) => framesOf(message, context));
      const frames = framed.flatMap(({ value, key }) => [value, key]);
      const read = await frameReader(frames, await readingOf(context));
      return framed.map((message) => decodeOne(message, read));
    },
    async decodeKeys(tombstones, context) {
      const frames = tombstones.map((tombstone) => frameOf(tombstone, "key"));
      const read = await frameReader(frames, await readingOf(context));
      return tombstones.map(({ key }, at) => {
        const frame = frames[at];
        if (!frame) return unframedKey(key);
        const decoded = read(frame);
        return "reject" in decoded ? decoded : { key: keyText(decoded.json) };
      });
    },
    encoder: (context) => frameEncoder(context, { schemas, type, subject, messageName, signal: context.signal }),
    bulk: {
      prefixLength: type === "PROTOBUF" ? indexedPrefixLength : idLength,
      schemaHeader: schemaHeaders.value,
      plan: async (prefixes, context) => planFrames(prefixes, context, await readingOf(context)),
      compile: compilePlan,
    },
  };
}

type Frames = Readonly<Record<Frame["part"], Frame | undefined>>;

function framesOf(message: RawMessage, { readsKey }: DecodeContext): Frames {
  return { value: frameOf(message, "value"), key: readsKey ? frameOf(message, "key") : undefined };
}

function decodeOne({ value, key }: Frames, read: ReadFrame): Decoded {
  if (!value) return { reject: "The value is not framed: it has no schema id, at its start or in a header." };
  const decoded = read(value);
  if ("reject" in decoded) return decoded;
  if (!key) return { json: decoded.json };
  const decodedKey = read(key);
  return "reject" in decodedKey ? decodedKey : { json: decoded.json, key: keyText(decodedKey.json) };
}
