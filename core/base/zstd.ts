import { ZSTDDecoder } from "zstddec";

const zstd = new ZSTDDecoder();

/** Call this before `unzstd`. */
export function loadZstd(): Promise<void> {
  return zstd.init();
}

/**
 * Frames seldom declare their size, and this decoder's streaming mode never returns on bad input.
 * Its one-shot mode gives no bytes on any failure, too little room included.
 */
export function unzstd(bytes: Buffer, bytesMax: number): Buffer {
  for (let room = bytesMax / 16; room <= bytesMax; room *= 16) {
    const decoded = zstd.decode(bytes, room);
    if (decoded.length > 0) return Buffer.from(decoded.buffer, decoded.byteOffset, decoded.length);
  }
  throw new Error(`it is not zstd, or is larger than ${bytesMax} bytes`);
}
