import type { Frame } from "./frame.ts";
import { Unreadable } from "./unreadable.ts";
import type { WriterSchema, WriterSchemas } from "./writer-schemas.ts";

/** `expected` is the type that the frame's schema must have, if it matters. */
export type ReadFrame = (
  part: "key" | "value",
  frame: Frame,
  expected?: string,
) => { readonly json: string; readonly schema: WriterSchema } | { readonly reject: string };

/** Fetches the schemas that these frames name, each once, and gives the function that reads any of the frames. */
export async function frameReader(
  schemas: WriterSchemas,
  frames: readonly (Frame | undefined)[],
  signal: AbortSignal | undefined,
): Promise<ReadFrame> {
  const found = new Map<string, WriterSchema | Unreadable>();
  for (const frame of frames) {
    if (frame && !found.has(frame.path)) found.set(frame.path, await schemas.of(frame, signal).catch(asUnreadable));
  }
  return (part, frame, expected) => {
    try {
      const schema = found.get(frame.path) as WriterSchema | Unreadable;
      if (schema instanceof Unreadable) throw schema;
      if (expected && schema.type !== expected)
        throw new Unreadable(`that schema is ${schema.type}, and the stream's format is ${expected}`);
      return { json: schema.toJson(frame.payload), schema };
    } catch (error) {
      return { reject: `The ${part} can't be read with ${frame.name}: ${asUnreadable(error).message}.` };
    }
  };
}

function asUnreadable(error: unknown): Unreadable {
  if (error instanceof Unreadable) return error;
  throw error;
}
