import { closeSync, constants, openSync, writeFileSync, writevSync } from "node:fs";
import { type Compress, encodeChunks, lengthOf, movedBy, type ParquetChunk, type PlacedChunk } from "./chunks.ts";
import { magic } from "./footer.ts";

/**
 * A Parquet file to which any thread can add chunks, since its footer lists them in their order wherever they are. It is
 * scratch, so it is never synced.
 */
export interface SharedFile {
  readonly path: string;
  /** Its one element is where the next chunks go. */
  readonly end: BigInt64Array;
}

/** The file must not exist. */
export function createSharedFile(path: string): SharedFile {
  writeFileSync(path, magic, { flag: "wx" });
  const end = new BigInt64Array(new SharedArrayBuffer(BigInt64Array.BYTES_PER_ELEMENT));
  end[0] = BigInt(magic.length);
  return { path, end };
}

export function addChunks(file: SharedFile, chunks: readonly ParquetChunk[], compress?: Compress): PlacedChunk[] {
  const { parts, placed } = encodeChunks(chunks, compress);
  const start = Number(Atomics.add(file.end, 0, BigInt(lengthOf(parts))));
  writeAt(file, parts, start);
  return movedBy(placed, start);
}

/** Whatever is added later overwrites the footer, so the file must then be given another that is no shorter. */
export function writeFooter(file: SharedFile, footer: readonly Uint8Array[]): void {
  writeAt(file, footer, Number(Atomics.load(file.end, 0)));
}

function writeAt({ path }: SharedFile, parts: readonly Uint8Array[], position: number): void {
  // This must not create the file, or one that was deleted meanwhile would begin again half way.
  const handle = openSync(path, constants.O_WRONLY);
  try {
    const filled = parts.filter((part) => part.length > 0);
    // A disk that fills part of the way through gives a short count, not an error.
    const written = writevSync(handle, filled, position);
    if (written !== lengthOf(parts)) throw new Error(`only ${written} of ${lengthOf(parts)} bytes fitted`);
  } finally {
    closeSync(handle);
  }
}
