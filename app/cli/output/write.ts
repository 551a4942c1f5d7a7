import type { Writable } from "node:stream";

/**
 * Resolves once the system has taken the chunk, so a slow reader slows the writer and nothing piles up.
 * `signal` ends the wait for a reader that has stopped reading.
 */
export function write(target: Writable, chunk: string | Uint8Array, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => reject(signal?.reason);
    signal?.addEventListener("abort", abort, { once: true });
    target.write(chunk, (error) => {
      signal?.removeEventListener("abort", abort);
      if (error) reject(error);
      else resolve();
    });
  });
}
