import { isUtf8 } from "node:buffer";
import { assert } from "../../../base/errors.ts";
import { limits } from "../../../base/limits.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import type { Decoded, RawMessage } from "../../../ports/format.ts";
import type { Header } from "../../../ports/headers.ts";

// Only JavaScript can run a format or read headers, so the SQL decoder and the live decoder share this first step.

/** The text of each header that a column comes from, by its name. */
export type HeaderTexts = ReadonlyMap<string, string>;

/** A message's headers, and the value and key that its format gave, if any. Or else the reason to reject it. */
export type Unpacked =
  | { readonly headers: HeaderTexts; readonly json?: string | undefined; readonly key?: string | undefined }
  | { readonly reject: string };

export interface HeaderColumn {
  readonly column: string;
  readonly name: string;
}

export function headerColumns(columns: Schema): HeaderColumn[] {
  return Object.entries(columns).flatMap(([column, { origin }]) =>
    origin?.part === "header" ? [{ column, name: origin.name }] : [],
  );
}

/** Gives one result for each message. The stream's format is called once, for all of them. */
export async function unpackMessages(
  { columns, format }: StreamSpec,
  messages: readonly RawMessage[],
  signal: AbortSignal | undefined,
): Promise<Unpacked[]> {
  const readsKey = Object.values(columns).some(({ origin }) => origin?.part === "key");
  const results = await format?.decode(messages, { readsKey, signal });
  assert(!results || results.length === messages.length, "a format gives one result for each message");
  const wanted = headerColumns(columns);
  return messages.map(({ headers }, at) => unpackMessage(headers, wanted, results?.[at]));
}

/** `result` is what the stream's format made of the message, if it has a format. */
export function unpackMessage(headers: readonly Header[], wanted: readonly HeaderColumn[], result?: Decoded): Unpacked {
  if (result && "reject" in result) return result;
  if (result && result.json.length > limits.recordBytesMax) {
    return {
      reject: `The message decodes to over ${limits.recordBytesMax} bytes, which is the limit. Decode less of it.`,
    };
  }
  const texts = new Map<string, string>();
  for (const { column, name } of wanted) {
    const bytes = headers.findLast(([other]) => other === name)?.[1];
    if (!bytes) continue;
    if (!isUtf8(bytes))
      return { reject: `Column "${column}" comes from the header "${name}", which is not UTF-8 text.` };
    texts.set(name, Buffer.from(bytes).toString());
  }
  return { headers: texts, json: result?.json, key: result?.key };
}
