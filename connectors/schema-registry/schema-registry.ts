import { z } from "zod";
import { checkOptions, within } from "../../core/base/check-options.ts";
import type { DecodeContext, Decoded, Format, RawMessage } from "../../core/ports/format.ts";
import { type Frame, frameOf } from "./frame.ts";
import { RegistryClient, type RegistryOptions } from "./registry-client.ts";
import { Unreadable } from "./unreadable.ts";
import { type WriterSchema, WriterSchemas } from "./writer-schemas.ts";

export interface RegistryFormatOptions {
  readonly registry: RegistryOptions;
}

const auth = z.union(
  [
    z.strictObject({ username: z.string(), password: z.string() }),
    z.strictObject({ token: z.union([z.string(), z.function()]) }),
  ],
  { error: "expected { username, password } or { token }" },
);
const shape = z.strictObject({ registry: z.strictObject({ url: z.string(), auth: auth.optional() }) });

/** Avro messages whose schemas are in a Confluent-compatible registry. */
export function avro(options: RegistryFormatOptions): Format {
  return registryFormat("avro", "AVRO", options);
}

/** JSON messages framed for a Confluent-compatible registry. The stream's columns check them; the schema doesn't. */
export function jsonSchema(options: RegistryFormatOptions): Format {
  return registryFormat("jsonSchema", "JSON", options);
}

function registryFormat(name: string, type: string, options: RegistryFormatOptions): Format {
  const schemas = within(`${name}()`, () => {
    checkOptions(shape, options);
    return new WriterSchemas(new RegistryClient(options.registry));
  });
  // The address is no part of the identity: a registry that moves still gives the same schemas.
  return { kind: "format", identity: name, decode: (messages, context) => decodeAll(schemas, type, messages, context) };
}

async function decodeAll(
  schemas: WriterSchemas,
  type: string,
  messages: readonly RawMessage[],
  { readsKey, signal }: DecodeContext,
): Promise<Decoded[]> {
  const framed = messages.map((message) => ({
    value: frameOf(message, "value"),
    key: readsKey ? frameOf(message, "key") : undefined,
  }));
  const found = new Map<string, WriterSchema | Unreadable>();
  for (const frame of framed.flatMap(({ value, key }) => [value, key])) {
    if (frame && !found.has(frame.path)) found.set(frame.path, await schemas.of(frame, signal).catch(asUnreadable));
  }
  const read = (part: string, frame: Frame, expected?: string): { json: string } | { reject: string } => {
    try {
      const schema = found.get(frame.path) as WriterSchema | Unreadable;
      if (schema instanceof Unreadable) throw schema;
      if (expected && schema.type !== expected)
        throw new Unreadable(`that schema is ${schema.type}, and the stream's format is ${expected}`);
      return { json: schema.toJson(frame.payload) };
    } catch (error) {
      return { reject: `The ${part} can't be read with ${frame.name}: ${asUnreadable(error).message}.` };
    }
  };
  return framed.map(({ value, key }) => {
    if (!value) return { reject: "The value is not framed: it has no schema id, at its start or in a header." };
    const decoded = read("value", value, type);
    if (!key || "reject" in decoded) return decoded;
    const decodedKey = read("key", key);
    return "reject" in decodedKey ? decodedKey : { ...decoded, key: keyText(decodedKey.json) };
  });
}

/** A key that is one string reads as that text, as it would if it had not been encoded. */
function keyText(json: string): string {
  try {
    return json.startsWith('"') ? JSON.parse(json) : json;
  } catch {
    return json;
  }
}

function asUnreadable(error: unknown): Unreadable {
  if (error instanceof Unreadable) return error;
  throw error;
}
