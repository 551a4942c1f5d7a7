import { fstatSync, writeFileSync } from "node:fs";
import type { Writable } from "node:stream";
import { explainFullDisk } from "../../../core/base/full-disk.ts";

type Output = Writable & { readonly fd?: number };

/** A shell doesn't tell a command where it has sent its output. */
export const outputPlace = "the file that standard output goes to";

/**
 * Resolves once the system has taken the chunk, so a slow reader slows the writer and nothing piles up.
 * `signal` ends the wait for a reader that has stopped reading.
 */
export async function write(target: Output, chunk: string | Uint8Array, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  try {
    // To a file, Node.js's own stream drops what didn't fit on the disk, and reports success.
    if (target.fd !== undefined && fstatSync(target.fd).isFile()) writeFileSync(target.fd, chunk);
    else await writeToStream(target, chunk, signal);
  } catch (error) {
    throw explainFullDisk(error, outputPlace);
  }
}

function writeToStream(target: Writable, chunk: string | Uint8Array, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    signal?.addEventListener("abort", abort, { once: true });
    target.write(chunk, (error) => {
      signal?.removeEventListener("abort", abort);
      if (error) reject(error);
      else resolve();
    });
  });
}
