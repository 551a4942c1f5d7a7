import { z } from "zod";
import { checkOptions, within } from "../../core/base/check-options.ts";
import { invalid, isKind, messageOf } from "../../core/base/errors.ts";
import type { Decoded, Format, RawMessage } from "../../core/ports/format.ts";

export interface DecoderOptions {
  /** Change it when code that the function calls has changed, so that history is decoded again. */
  readonly version?: string | number | undefined;
  /** The other way: from such an object to a message's bytes. `append` needs it for any log but the embedded one. */
  encode?(fields: Readonly<Record<string, unknown>>): Uint8Array | string | Promise<Uint8Array | string>;
}

type Decode = (value: Buffer, message: Omit<RawMessage, "value">) => object | Promise<object>;

const shape = z.strictObject({
  version: z.union([z.string(), z.number()]).optional(),
  encode: z.function().optional(),
});
const reasonLengthMax = 500;

/**
 * Any other format: a function from a message's bytes to an object with the stream's fields. A throw makes the
 * message a reject, except that a `ContinuumError` of kind `unavailable` pauses the stream.
 */
export function decoder(decode: Decode, options: DecoderOptions = {}): Format {
  if (typeof decode !== "function")
    throw invalid("decoder() needs a function.", "Write decoder((bytes) => ({ ... })).");
  within("decoder()", () => checkOptions(shape, options));
  return {
    kind: "format",
    identity: JSON.stringify(["decoder", String(decode), options.version]),
    async decode(messages) {
      const results: Decoded[] = [];
      for (const message of messages) results.push(await decodeOne(decode, message));
      return results;
    },
    async encoder() {
      const { encode } = options;
      if (encode) return async ({ value }) => ({ value: await encodeOne(encode, value) });
      throw invalid(
        "Its decoder() can read messages, and has no way to write one.",
        "Give it one, as in decoder(decode, { encode }), or write to the topic with your own producer.",
      );
    },
  };
}

async function encodeOne(
  encode: NonNullable<DecoderOptions["encode"]>,
  fields: Readonly<Record<string, unknown>>,
): Promise<Uint8Array | string> {
  let bytes: unknown;
  try {
    bytes = await encode(fields);
  } catch (error) {
    throw invalid(`"encode" threw: ${messageOf(error).slice(0, reasonLengthMax)}`, "Correct the row, or the function.");
  }
  if (bytes instanceof Uint8Array || typeof bytes === "string") return bytes;
  throw invalid(`"encode" gave ${bytes === null ? "null" : typeof bytes}.`, "Have it return a Buffer or a string.");
}

async function decodeOne(decode: Decode, { value, ...message }: RawMessage): Promise<Decoded> {
  try {
    const fields: unknown = await decode(Buffer.from(value.buffer, value.byteOffset, value.length), message);
    if (typeof fields === "object" && fields !== null) return { json: JSON.stringify(fields, exactly) };
    return { reject: `The decoder gave ${fields === null ? "null" : typeof fields}, and must give an object.` };
  } catch (error) {
    if (isKind(error, "unavailable")) throw error;
    return { reject: `The decoder threw: ${messageOf(error).slice(0, reasonLengthMax)}` };
  }
}

/** `JSON.stringify` alone would turn NaN and an invalid date into null, and a map or a set into `{}`. */
function exactly(this: Record<string, unknown>, name: string, value: unknown): unknown {
  const given = this[name];
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  if (given instanceof Date) return value ?? String(given);
  if (given instanceof Uint8Array) return Buffer.from(given).toString("base64");
  if (given instanceof Map) return Object.fromEntries(given);
  return given instanceof Set ? [...given] : value;
}
