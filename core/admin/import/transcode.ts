import { createReadStream, createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import { encodingOf, loadDecoders } from "./encoding.ts";
import { tooLarge } from "./reading-errors.ts";

const chunkBytes = 256 * 1024;
/** What a lenient decoder puts in place of bytes that its encoding doesn't have. */
const replacementCharacter = "\ufffd";

/**
 * Copies a text file into the one form that the readers take: UTF-8 with no byte-order mark, no NUL, and a line feed
 * after every line. `label` is the encoding that the user gave, if any.
 */
export async function transcode(
  task: SqlTask,
  source: string,
  label: string | undefined,
): Promise<{ path: string; notes: string[] }> {
  const path = task.newPath(".txt");
  const known = await encodingOf(source, label);
  const encoding = known ?? "utf-8";
  if (await copyAsUtf8(source, encoding, path, task.signal)) return { path, notes: [] };

  // Excel on Windows saves CSV in Windows-1252. Any bytes are valid in that, so a file that is UTF-8 in part is
  // refused: one stray byte must not turn all of its accents into nonsense.
  //
  // A detection library won't do for this, since the only accent may be on the last line. jschardet 4 takes such a
  // file for UTF-8, and chardet 2 needs all of it in memory and 1.2 s for 5 MB.
  const { firstBadLine, hasAccents } = await inspect(source, encoding);
  if (known !== undefined || hasAccents) {
    throw invalid(
      `It reads as ${encoding.toUpperCase()}, but line ${firstBadLine} is not valid in that encoding.`,
      "Mend that line and save the file as UTF-8, or name its encoding with --encoding.",
    );
  }
  await copyAsUtf8(source, "windows-1252", path, task.signal);
  return { path, notes: ["It is not UTF-8, and was read as Windows-1252."] };
}

/** Returns false if the file has bytes that are not valid in its encoding. */
async function copyAsUtf8(source: string, encoding: string, target: string, signal?: AbortSignal): Promise<boolean> {
  const text = checkLines(normaliseLineEnds(decode(source, encoding, { fatal: true })));
  try {
    await pipeline(text, createWriteStream(target), { signal });
    return true;
  } catch (error) {
    // The standard has a decoder report bad bytes with a plain TypeError.
    if (error instanceof TypeError) return false;
    throw error;
  }
}

async function* decode(path: string, encoding: string, options: { fatal: boolean }): AsyncIterable<string> {
  const { TextDecoder } = await loadDecoders();
  const decoder = new TextDecoder(encoding, options);
  for await (const bytes of createReadStream(path, { highWaterMark: chunkBytes }))
    yield decoder.decode(bytes, { stream: true });
  yield decoder.decode();
}

/** Finds the first line that is not in an encoding, and whether any character beyond ASCII is. */
async function inspect(path: string, encoding: string): Promise<{ firstBadLine: number; hasAccents: boolean }> {
  let line = 1;
  let firstBadLine: number | undefined;
  let hasAccents = false;
  for await (const text of decode(path, encoding, { fatal: false })) {
    refuseNul(text, line);
    const bad = text.indexOf(replacementCharacter);
    if (bad >= 0) firstBadLine ??= line + countLineFeeds(text.slice(0, bad));
    hasAccents ||= /[\x80-\ufffc]/.test(text);
    line += countLineFeeds(text);
  }
  return { firstBadLine: firstBadLine ?? line, hasAccents };
}

/** Line ends may be LF, CRLF, CR, or the CRCRLF that Python's csv module writes on Windows, even within one file. */
async function* normaliseLineEnds(chunks: AsyncIterable<string>): AsyncIterable<string> {
  let carried = "";
  for await (const chunk of chunks) {
    const text = carried + chunk;
    // Carriage returns at the end wait for the next chunk, which may begin with their line feed.
    carried = /\r{1,2}$/.exec(text.slice(-2))?.[0] ?? "";
    yield text.slice(0, text.length - carried.length).replace(/\r{1,2}\n|\r/g, "\n");
  }
  yield "\n";
}

/** Stops at the first NUL or overlong line, however large the file is. */
async function* checkLines(chunks: AsyncIterable<string>): AsyncIterable<string> {
  let line = 1;
  let lineBytes = 0;
  let firstCharacter: string | undefined;
  for await (const text of chunks) {
    refuseNul(text, line);
    firstCharacter ??= /\S/.exec(text)?.[0];
    // A JSON array holds many records, and may be all one line.
    const isJsonArray = firstCharacter === "[";
    const lineEnd = text.indexOf("\n");
    lineBytes += Buffer.byteLength(lineEnd < 0 ? text : text.slice(0, lineEnd));
    if (lineBytes > limits.recordBytesMax && !isJsonArray) throw tooLarge(`Line ${line}`);
    if (lineEnd >= 0) lineBytes = Buffer.byteLength(text.slice(text.lastIndexOf("\n") + 1));
    line += countLineFeeds(text);
    yield text;
  }
}

function refuseNul(text: string, firstLine: number): void {
  const at = text.indexOf("\0");
  if (at < 0) return;
  throw invalid(
    `Line ${firstLine + countLineFeeds(text.slice(0, at))} has a NUL byte, which text doesn't have.`,
    "Remove it, if the file is CSV, TSV or JSON. Besides those, only Parquet is read.",
  );
}

function countLineFeeds(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}
