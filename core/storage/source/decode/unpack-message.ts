import { isUtf8 } from "node:buffer";
import { limits } from "../../../base/limits.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import type { CapturedChange, Decoded } from "../../../ports/format.ts";
import type { Header } from "../../../ports/headers.ts";

/** The text of each header that a column comes from, by its name. */
export type HeaderTexts = ReadonlyMap<string, string>;

/** A message's headers, and the value and key that its format gave, if any. Or else the reason to reject it. */
export type Unpacked =
  | {
      readonly headers: HeaderTexts;
      readonly json?: string | undefined;
      readonly key?: string | undefined;
      /** Its `unchanged` are names of columns, and no longer of fields. */
      readonly change?: CapturedChange | undefined;
    }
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
  return { headers: texts, json: result?.json, key: result?.key, change: result?.change };
}
