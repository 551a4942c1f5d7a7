import { open } from "node:fs/promises";
import { BufferPool } from "../../base/buffer-pool.ts";

/** A file's bytes from one position to just before another. */
export interface ByteRange {
  readonly from: number;
  readonly to: number;
}

const spareBuffers = new BufferPool(() => Buffer.allocUnsafeSlow(1 << 20));
/** Small ranges that are close together share a read. */
const readBytesMin = 64 * 1024;

/**
 * Gives `take` the bytes in some ranges of a file, a piece at a time, with each piece's range and position. The ranges are
 * in order, and it stops where the file ends. A piece's memory is used again once `take` has ended.
 */
export async function readRanges<Range extends ByteRange>(
  path: string,
  ranges: readonly Range[],
  take: (bytes: Buffer, range: Range, position: number) => Promise<void> | void,
): Promise<void> {
  const file = await open(path);
  const buffer = spareBuffers.take();
  let held: ByteRange = { from: 0, to: 0 };
  try {
    for (const range of ranges) {
      for (let at = range.from; at < range.to; at = held.to) {
        if (at >= held.to) {
          const length = Math.min(Math.max(range.to - at, readBytesMin), buffer.length);
          const { bytesRead } = await file.read(buffer, 0, length, at);
          if (bytesRead === 0) return;
          held = { from: at, to: at + bytesRead };
        }
        await take(buffer.subarray(at - held.from, Math.min(range.to, held.to) - held.from), range, at);
      }
    }
  } finally {
    spareBuffers.give(buffer);
    await file.close();
  }
}
