import { createReadStream, createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { type ContinuumError, invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Task } from "../../storage/task.ts";
import { headOf } from "./unpack.ts";

/** Bytes 0x80 to 0x9F. Some releases of Node.js decode Windows-1252 as Latin-1, which has controls there. */
const windowsExtras = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";
const saveAgain = "Save it as UTF-8.";

type Decode = (bytes?: Buffer) => string;

/** A copy of a text file in UTF-8, with no byte-order mark and each line ended by a line feed. */
export async function transcode(task: Task, source: string): Promise<{ path: string; notes: string[] }> {
  const path = task.newPath(".txt");
  const copy = (decode: Decode): Promise<void> =>
    pipeline(checked(plainText(source, decode)), createWriteStream(path), { signal: task.signal });
  const encoding = encodingOf(await headOf(source, 4));
  const decoder = new TextDecoder(encoding, { fatal: true });
  try {
    await copy((bytes) => decoder.decode(bytes, { stream: bytes !== undefined }));
    return { path, notes: [] };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw error;
    if (encoding !== "utf-8") throw invalid("It begins as UTF-16, and is damaged or cut short.", saveAgain);
  }
  await refuseMixed(source);
  await copy((bytes) =>
    (bytes?.toString("latin1") ?? "").replace(/[\x80-\x9f]/g, (it) => windowsExtras.charAt(it.charCodeAt(0) - 0x80)),
  );
  return { path, notes: ["It is not UTF-8, and was read as Windows-1252."] };
}

function encodingOf(head: Buffer): string {
  const hex = head.toString("hex");
  if (/^fffe|^(?!00)..00(?!00)..00/.test(hex)) return "utf-16le";
  return /^feff|^00(?!00)..00(?!00)../.test(hex) ? "utf-16be" : "utf-8";
}

/** One stray byte in UTF-8 must not turn every other accent in the file into nonsense. */
async function refuseMixed(source: string): Promise<void> {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  let [line, faultAt, hasUtf8] = [1, 0, false];
  for await (const bytes of createReadStream(source)) {
    const text = decoder.decode(bytes, { stream: true });
    if (text.includes("\0")) throw notText(line, text);
    const fault = text.indexOf("\ufffd");
    if (faultAt === 0 && fault >= 0) faultAt = line + lineFeedsIn(text.slice(0, fault));
    hasUtf8 ||= /[\x80-\ufffc]/.test(text);
    line += lineFeedsIn(text);
  }
  if (hasUtf8)
    throw invalid(`It is UTF-8 in part, but line ${faultAt || line} is not.`, `Mend that line. ${saveAgain}`);
}

async function* plainText(source: string, decode: Decode): AsyncIterable<string> {
  let held = "";
  for await (const bytes of createReadStream(source, { highWaterMark: 256 * 1024 })) {
    const text = held + decode(bytes);
    // Its line feed may be in the next chunk.
    held = /\r{1,2}$/.exec(text.slice(-2))?.[0] ?? "";
    yield text.slice(0, text.length - held.length).replace(/\r{1,2}\n|\r/g, "\n");
  }
  yield `${decode()}\n`;
}

/** Stops at the first overlong line, however large the file. A JSON array may be all one line. */
async function* checked(texts: AsyncIterable<string>): AsyncIterable<string> {
  let [line, length] = [1, 0];
  let first: string | undefined;
  for await (const text of texts) {
    if (text.includes("\0")) throw notText(line, text);
    first ??= /\S/.exec(text)?.[0];
    const end = text.indexOf("\n");
    length += Buffer.byteLength(end < 0 ? text : text.slice(0, end));
    if (length > limits.recordBytesMax && first !== "[") throw tooLarge(`Line ${line}`);
    if (end >= 0) length = Buffer.byteLength(text.slice(text.lastIndexOf("\n") + 1));
    line += lineFeedsIn(text);
    yield text;
  }
}

function lineFeedsIn(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

function notText(firstLine: number, text: string): ContinuumError {
  return invalid(
    `Line ${firstLine + lineFeedsIn(text.slice(0, text.indexOf("\0")))} has a NUL byte, which text doesn't have.`,
    "Remove it, if the file is CSV, TSV or JSON. Besides those, only Parquet is read.",
  );
}

export function tooLarge(what: string): ContinuumError {
  return invalid(
    `${what} is over ${limits.recordBytesMax / 2 ** 20} MiB, the limit for a record.`,
    "Split it, or keep large values elsewhere and refer to them.",
  );
}
