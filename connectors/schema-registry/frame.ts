import type { RawMessage } from "../../core/ports/format.ts";

export interface Frame {
  readonly part: "key" | "value";
  /** A GUID is text. */
  readonly id: number | string;
  /** Where the registry serves the writer's schema. */
  readonly path: string;
  readonly name: string;
  readonly payload: Buffer;
  /** If the schema is named in a header: the rest of that header. */
  readonly restOfHeader: Buffer | undefined;
}

/** A tombstone has no value. */
export type KeyOrMessage = Omit<RawMessage, "value"> & { readonly value?: Uint8Array };

export const bufferOf = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

export const schemaHeaders = { key: "__key_schema_id", value: "__value_schema_id" } as const;

/** A schema is named by a 0 and a 4-byte id, or a 1 and a 16-byte GUID: in a header, or before the payload. */
export function frameOf(message: KeyOrMessage, part: "key" | "value"): Frame | undefined {
  const bytes = message[part];
  if (!bytes) return undefined;
  const header = message.headers.findLast(([name]) => name === schemaHeaders[part])?.[1];
  const start = bufferOf(header ?? bytes);
  const frame = (path: string, id: number | string, length: number): Frame => {
    const rest = start.subarray(length);
    const payload = header ? bufferOf(bytes) : rest;
    return {
      part,
      id,
      path: `/schemas/${path}/${id}`,
      name: `schema ${id}`,
      payload,
      restOfHeader: header ? rest : undefined,
    };
  };
  if (start[0] === 0 && start.length >= 5) {
    const id = start.readUInt32BE(1);
    return id < 2 ** 31 ? frame("ids", id, 5) : undefined;
  }
  return start[0] === 1 && start.length >= 17 ? frame("guids", uuidText(start.subarray(1, 17)), 17) : undefined;
}

/** How many of a value's first bytes name its schema, or 0 if none do. */
export function idLength(bytes: Uint8Array, start: number, end: number): number {
  const length = bytes[start] === 0 ? 5 : bytes[start] === 1 ? 17 : 0;
  return start + length <= end ? length : 0;
}

/** Every release of every deserializer reads this form. */
export function framed(id: number, payload: Uint8Array): Buffer {
  const start = Buffer.alloc(5);
  start.writeUInt32BE(id, 1);
  return Buffer.concat([start, payload]);
}

export function uuidText(bytes: Buffer): string {
  return bytes.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
