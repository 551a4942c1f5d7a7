import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { avroCodecs } from "../../core/base/avro-codecs.ts";
import { ContinuumError, invalid, messageOf } from "../../core/base/errors.ts";
import { limits } from "../../core/base/limits.ts";
import { readBytes } from "../../core/base/read-bytes.ts";
import { loadZstd } from "../../core/base/zstd.ts";
import { eachItem } from "./avro-blocks.ts";
import { AvroCursor } from "./avro-cursor.ts";
import { parseAvroTypes } from "./avro-parser.ts";
import { avroReader } from "./avro-reader.ts";
import { skip } from "./avro-skip.ts";
import type { AvroType } from "./avro-types.ts";
import { inNoVersions, type ReadPayload } from "./message-schema.ts";
import { isStackOverflow, Unreadable } from "./unreadable.ts";
import { everything } from "./wanted.ts";

// avsc reads containers too, but it refuses names that Java writes, and its values are not those that a stream gets from
// the same bytes in Kafka.

const magicBytes = 4;
const syncBytes = 16;
/** A block begins with its count of records and its size, each a long. */
const blockHeadBytesMax = 20;
/** A block's JSON can be thousands of times its size, so it is written in pieces of about this length. */
const pieceLength = 1024 * 1024;

/** Writes each record of an Avro container file as a line of JSON. One that can't be read becomes a string of its bytes. */
export async function avroToJsonLines(source: string, target: string, signal?: AbortSignal): Promise<void> {
  await loadZstd();
  try {
    await pipeline(linesOfBlocks(source), createWriteStream(target), { signal });
  } catch (error) {
    const isNoDamage = error instanceof ContinuumError || signal?.aborted || (error as NodeJS.ErrnoException).syscall;
    const reason = isStackOverflow(error) ? "a record nests too deeply" : messageOf(error);
    throw isNoDamage ? error : invalid(`Its Avro is damaged: ${reason}.`, "Copy or write it again.");
  }
}

async function* linesOfBlocks(path: string): AsyncIterable<string> {
  const { properties, sync, end } = await readHeader(path);
  const codec = String(properties.get("avro.codec") ?? "null");
  const decompress = avroCodecs.get(codec);
  if (!decompress)
    throw invalid(`Its Avro is compressed with ${codec}.`, "Write it again with deflate, snappy or zstandard.");
  const types = parseAvroTypes([String(properties.get("avro.schema"))]);
  const read = avroReader(types, types.root, everything, inNoVersions);
  for (let at = end; ; ) {
    const head = await readBytes(path, blockHeadBytesMax, at);
    if (head.length === 0) return;
    const cursor = new AvroCursor(head);
    const [count, size] = [cursor.int(), cursor.int()];
    if (size < 0 || size > limits.avroBlockBytesMax) throw new Unreadable(`a block has ${size} bytes`);
    at += head.length - cursor.left;
    const block = await readBytes(path, size + syncBytes, at);
    if (!block.subarray(size).equals(sync)) throw new Unreadable("it is cut short, or a block has the wrong size");
    at += block.length;
    yield* linesOf(decompress(block.subarray(0, size)), count, types.root, read);
  }
}

async function readHeader(path: string): Promise<{ properties: Map<string, Buffer>; sync: Buffer; end: number }> {
  const head = await readBytes(path, limits.avroHeaderBytesMax);
  const cursor = new AvroCursor(head);
  const properties = new Map<string, Buffer>();
  cursor.take(magicBytes);
  eachItem(cursor, () => properties.set(cursor.string(), cursor.take(cursor.int())));
  return { properties, sync: cursor.take(syncBytes), end: head.length - cursor.left };
}

function* linesOf(block: Buffer, count: number, root: AvroType, read: ReadPayload): Iterable<string> {
  if (count < 0 || count > block.length) throw new Unreadable(`a block of ${block.length} bytes has ${count} records`);
  const cursor = new AvroCursor(block);
  let lines = "";
  for (let left = count; left > 0; left--) {
    const from = block.length - cursor.left;
    // Each record's end is found first, so that a bad value in it costs no other.
    skip(cursor, root);
    const payload = block.subarray(from, block.length - cursor.left);
    try {
      lines += `${read(payload)}\n`;
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      lines += `${JSON.stringify(`Unreadable Avro, since ${error.message}: ${payload.toString("base64")}`)}\n`;
    }
    if (lines.length < pieceLength) continue;
    yield lines;
    lines = "";
  }
  if (cursor.left > 0) throw new Unreadable(`a block has ${cursor.left} bytes after its records`);
  yield lines;
}
