import { gunzipSync } from "node:zlib";
import { decompressFrameSync } from "lz4-napi";
import { messageOf } from "../../../core/base/errors.ts";
import { unsnappyBlock } from "../../../core/base/snappy.ts";
import { loadZstd, unzstd } from "../../../core/base/zstd.ts";
import { kafkaLimits } from "../limits.ts";
import { Malformed } from "./batch-format.ts";

const { decodedBytesMax } = kafkaLimits;
const xerialMagic = Buffer.from("\x82SNAPPY\0", "latin1");
const xerialHeaderBytes = 16;

/** Call this once before `decompress`. */
export function loadCodecs(): Promise<void> {
  return loadZstd();
}

const decoders: readonly ((bytes: Buffer) => Buffer)[] = [
  (bytes) => bytes,
  (bytes) => gunzipSync(bytes, { maxOutputLength: decodedBytesMax, chunkSize: 1 << 16 }),
  unsnappy,
  // LZ4 can't expand more than 255 times, which bounds it well enough.
  decompressFrameSync,
  (bytes) => unzstd(bytes, decodedBytesMax),
];

export function decompress(codec: number, bytes: Buffer): Buffer {
  const decode = decoders[codec];
  if (!decode) throw new Malformed(`has the unknown compression ${codec}`);
  try {
    return decode(bytes);
  } catch (error) {
    throw new Malformed(`can't be decompressed (${messageOf(error)})`);
  }
}

/** The Java client cuts its input into blocks, in xerial's framing. librdkafka writes one bare block. */
function unsnappy(bytes: Buffer): Buffer {
  if (!bytes.subarray(0, xerialMagic.length).equals(xerialMagic)) return unsnappyBlock(bytes, decodedBytesMax);
  const blocks: Buffer[] = [];
  let room = decodedBytesMax;
  for (let at = xerialHeaderBytes; at < bytes.length; ) {
    if (at + 4 > bytes.length) throw new Error("it ends inside a block's length");
    const end = at + 4 + bytes.readUInt32BE(at);
    const block = unsnappyBlock(bytes.subarray(at + 4, end), room);
    blocks.push(block);
    room -= block.length;
    at = end;
  }
  return Buffer.concat(blocks);
}
