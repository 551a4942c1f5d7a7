import type { Writable } from "node:stream";

/** Resolves once the system has taken the chunk, so a slow reader slows the writer and nothing piles up. */
export function write(target: Writable, chunk: string | Uint8Array): Promise<void> {
  return new Promise((resolve, reject) => target.write(chunk, (error) => (error ? reject(error) : resolve())));
}
