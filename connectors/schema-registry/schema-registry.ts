import { z } from "zod";
import { checkOptions, within } from "../../core/base/check-options.ts";
import type { DecodeContext, Decoded, DecodedKey, Format, RawMessage } from "../../core/ports/format.ts";
import { frameOf, type KeyOrMessage } from "./frame.ts";
import { keyText, unframedKey } from "./key-text.ts";
import { frameReader } from "./read-frames.ts";
import { RegistryClient, type RegistryOptions, registryShape } from "./registry-client.ts";
import { WriterSchemas } from "./writer-schemas.ts";

export interface RegistryFormatOptions {
  readonly registry: RegistryOptions;
}

const shape = z.strictObject({ registry: registryShape });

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
  return {
    kind: "format",
    // The address is no part of the identity: a registry that moves still gives the same schemas.
    identity: name,
    decode: (messages, context) => decodeAll(schemas, type, messages, context),
    decodeKeys: (keys, context) => decodeKeys(schemas, keys, context),
  };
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
  const frames = framed.flatMap(({ value, key }) => [value, key]);
  const read = await frameReader(schemas, frames, signal);
  return framed.map(({ value, key }) => {
    if (!value) return { reject: "The value is not framed: it has no schema id, at its start or in a header." };
    const decoded = read("value", value, type);
    if ("reject" in decoded) return decoded;
    if (!key) return { json: decoded.json };
    const decodedKey = read("key", key);
    return "reject" in decodedKey ? decodedKey : { json: decoded.json, key: keyText(decodedKey.json) };
  });
}

async function decodeKeys(
  schemas: WriterSchemas,
  tombstones: readonly KeyOrMessage[],
  { signal }: DecodeContext,
): Promise<DecodedKey[]> {
  const frames = tombstones.map((tombstone) => frameOf(tombstone, "key"));
  const read = await frameReader(schemas, frames, signal);
  return tombstones.map(({ key }, at) => {
    const frame = frames[at];
    if (!frame) return unframedKey(key);
    const decoded = read("key", frame);
    return "reject" in decoded ? decoded : { key: keyText(decoded.json) };
  });
}
