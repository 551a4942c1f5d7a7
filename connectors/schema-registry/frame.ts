import type { RawMessage } from "../../core/ports/format.ts";

export interface Frame {
  /** Where the registry serves the writer's schema. */
  readonly path: string;
  readonly name: string;
  readonly payload: Buffer;
}

/** A tombstone has no value. */
export type KeyOrMessage = Omit<RawMessage, "value"> & { readonly value?: Uint8Array };

export const bufferOf = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** A schema is named by a 0 and a 4-byte id, or a 1 and a 16-byte GUID: in a header, or before the payload. */
export function frameOf(message: KeyOrMessage, part: "key" | "value"): Frame | undefined {
  const bytes = message[part];
  if (!bytes) return undefined;
  const header = message.headers.findLast(([name]) => name === `__${part}_schema_id`)?.[1];
  const start = bufferOf(header ?? bytes);
  const payloadAfter = (length: number): Buffer => (header ? bufferOf(bytes) : start.subarray(length));
  if (start[0] === 0 && start.length >= 5) {
    const id = start.readUInt32BE(1);
    return id < 2 ** 31 ? { path: `/schemas/ids/${id}`, name: `schema ${id}`, payload: payloadAfter(5) } : undefined;
  }
  if (start[0] !== 1 || start.length < 17) return undefined;
  const guid = uuidText(start.subarray(1, 17));
  return { path: `/schemas/guids/${guid}`, name: `schema ${guid}`, payload: payloadAfter(17) };
}

export function uuidText(bytes: Buffer): string {
  return bytes.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
