import { createHash } from "node:crypto";
import { crc32 } from "@node-rs/crc32";
import { readRanges } from "./read-ranges.ts";

/** Two checksums of the same bytes, from one reading of them. */
export interface Checksums {
  /** SHA-256 in hex, which the catalog keeps. */
  readonly hash: string;
  /** CRC-32, which is several times cheaper to check. */
  readonly crc: number;
}

const wholeFile = [{ from: 0, to: Infinity }];

export async function checksumsOfFile(path: string): Promise<Checksums> {
  const hash = createHash("sha256");
  let crc = 0;
  await readRanges(path, wholeFile, (chunk) => {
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
  await readRanges(path, wholeFile, (chunk) => {
    crc = crc32(chunk, crc);
  });
  return crc;
}
