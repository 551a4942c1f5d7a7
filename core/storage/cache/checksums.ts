import { createHash } from "node:crypto";
import { open } from "node:fs/promises";
import { crc32 } from "@node-rs/crc32";
import { BufferPool } from "../../base/buffer-pool.ts";

/** Two checksums of the same bytes, from one reading of them. */
export interface Checksums {
  /** SHA-256 in hex, which the catalog keeps. */
  readonly hash: string;
  /** CRC-32, which is several times cheaper to check. */
  readonly crc: number;
}

const spareChunks = new BufferPool(() => Buffer.allocUnsafeSlow(1 << 20));

export async function checksumsOfFile(path: string): Promise<Checksums> {
  const hash = createHash("sha256");
  let crc = 0;
  await readChunks(path, (chunk) => {
    hash.update(chunk);
    crc = crc32(chunk, crc);
  });
  return { hash: hash.digest("hex"), crc };
}

export function checksumsOfBytes(bytes: Uint8Array): Checksums {
  return { hash: createHash("sha256").update(bytes).digest("hex"), crc: crc32(bytes) };
}

export async function crcOfFile(path: string): Promise<number> {
  let crc = 0;
  await readChunks(path, (chunk) => {
    crc = crc32(chunk, crc);
  });
  return crc;
}

/** A chunk's memory is used again once `take` returns. */
async function readChunks(path: string, take: (chunk: Buffer) => void): Promise<void> {
  const file = await open(path);
  const chunk = spareChunks.take();
  try {
    for (;;) {
      const { bytesRead } = await file.read(chunk);
      if (bytesRead === 0) break;
      take(chunk.subarray(0, bytesRead));
    }
  } finally {
    spareChunks.give(chunk);
    await file.close();
  }
}
