import { uncompressSync } from "snappy";

const sizeBytesMax = 5;

/** The decoder allocates whatever size the block declares, so that is checked first. */
export function unsnappyBlock(block: Buffer, bytesMax: number): Buffer {
  let size = 0;
  for (const [index, byte] of block.subarray(0, sizeBytesMax).entries()) {
    size += (byte & 0x7f) * 0x80 ** index;
    if (byte < 0x80) break;
  }
  if (size > bytesMax) throw new Error(`it is larger than ${bytesMax} bytes`);
  return uncompressSync(block, { asBuffer: true }) as Buffer;
}
