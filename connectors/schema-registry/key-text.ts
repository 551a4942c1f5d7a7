import { isUtf8 } from "node:buffer";
import type { DecodedKey } from "../../core/ports/format.ts";
import { bufferOf } from "./frame.ts";

/** A key that is one string reads as that text, as it would if it had not been encoded. */
export function keyText(json: string): string {
  try {
    return json.startsWith('"') ? JSON.parse(json) : json;
  } catch {
    return json;
  }
}

/** Many producers frame only their values, and write keys as text. */
export function unframedKey(key: Uint8Array | null): DecodedKey {
  if (key === null) return { reject: "The tombstone has no key, so it names no row. Give it the key of the row." };
  if (isUtf8(key)) return { key: bufferOf(key).toString() };
  return { reject: "The key has no schema id, and is not UTF-8 text. Write it as text, or with a registered schema." };
}
