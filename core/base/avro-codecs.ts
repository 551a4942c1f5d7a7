import { crc32, inflateRawSync } from "node:zlib";
import { limits } from "./limits.ts";
import { unsnappyBlock } from "./snappy.ts";
import { unzstd } from "./zstd.ts";

/** How to decompress a block of an Avro container file, by the codec's name in its header. Call `loadZstd` first. */
export const avroCodecs: ReadonlyMap<string, (block: Buffer) => Buffer> = new Map([
  ["null", (block: Buffer) => block],
  ["deflate", (block: Buffer) => inflateRawSync(block, { maxOutputLength: limits.avroBlockBytesMax })],
  ["snappy", unsnappy],
  ["zstandard", (block: Buffer) => unzstd(block, limits.avroBlockBytesMax)],
]);

/** Avro puts a checksum after each block of Snappy. */
function unsnappy(block: Buffer): Buffer {
  const bytes = unsnappyBlock(block.subarray(0, -4), limits.avroBlockBytesMax);
  if (crc32(bytes) !== block.readUInt32BE(block.length - 4)) throw new Error("a block's checksum is wrong");
  return bytes;
}
