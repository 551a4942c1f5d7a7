import type { SchemaSource } from "../schema-registry/message-schema.ts";

/** A serializer registers a compiled descriptor in base64, and some registries give that back as it came. */
export function isDescriptor({ text }: SchemaSource): boolean {
  return /^[A-Za-z\d+/]{16,}={0,2}$/.test(text);
}
