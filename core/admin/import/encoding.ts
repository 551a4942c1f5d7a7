import { invalid } from "../../base/errors.ts";
import { readBytes } from "../../base/read-bytes.ts";

/** Enough for a byte-order mark, or for two characters of UTF-16. */
const headBytes = 4;

/** Node's own TextDecoder won't do: some releases read Windows-1252 as Latin-1, which has no € and no curly quotes. */
export const loadDecoders = () => import("@exodus/bytes/encoding.js");

/** The standard name for what a user typed: `latin1` and `cp1252` are both `windows-1252`. */
export async function encodingNamed(label: string): Promise<string> {
  const { normalizeEncoding } = await loadDecoders();
  const name = normalizeEncoding(label);
  // The standard gives the name "replacement" to encodings that it declines to decode.
  if (name !== null && name !== "replacement") return name;
  throw invalid(
    `"${label}" is not an encoding that can be read.`,
    "Give a label from https://encoding.spec.whatwg.org/#names-and-labels, such as utf-8, utf-16le, windows-1250 or shift_jis.",
  );
}

/**
 * A byte-order mark decides first, as it does in a browser, then the user's `label`. With neither, UTF-16 shows by the
 * NULs in its first characters. Undefined means UTF-8 or Windows-1252, which may be alike until a file's last line.
 *
 * Statistical detectors are made for prose. On a four-row CSV in UTF-16, chardet 2 says Latin-1, and jschardet 4
 * gives the wrong byte order.
 */
export async function encodingOf(path: string, label: string | undefined): Promise<string | undefined> {
  const head = await readBytes(path, headBytes);
  const { getBOMEncoding } = await loadDecoders();
  const marked = getBOMEncoding(head);
  if (marked) return marked;
  if (label !== undefined) return encodingNamed(label);
  const { default: detector } = await import("encoding-japanese");
  const detected = detector.detect(head, ["UTF16LE", "UTF16BE"]);
  if (!detected) return undefined;
  return detected === "UTF16LE" ? "utf-16le" : "utf-16be";
}
