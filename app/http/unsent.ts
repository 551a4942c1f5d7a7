import type { ServerResponse } from "node:http";
import { httpLimits } from "./limits.ts";

/** Bounds what is buffered for clients, however slowly they read. */
export class Unsent {
  /** In the order in which they began to wait. */
  readonly #waiting = new Map<ServerResponse, number>();
  readonly #bytesMax: number;
  #bytes = 0;

  constructor(bytesMax: number = httpLimits.unsentBytesMax) {
    this.#bytesMax = bytesMax;
  }

  /** Resolves once the system has taken the chunk, or the client has gone. One write at a time for each response. */
  write(response: ServerResponse, chunk: Uint8Array | string): Promise<void> {
    if (response.destroyed) return Promise.resolve();
    const bytes = Buffer.byteLength(chunk);
    for (const [slowest] of this.#waiting) {
      if (this.#bytes + bytes <= this.#bytesMax) break;
      this.#forget(slowest);
      slowest.destroy();
    }
    this.#waiting.set(response, bytes);
    this.#bytes += bytes;
    return new Promise((resolve) => {
      const done = (): void => {
        response.off("close", done);
        this.#forget(response);
        resolve();
      };
      response.on("close", done).write(chunk, done);
    });
  }

  #forget(response: ServerResponse): void {
    this.#bytes -= this.#waiting.get(response) ?? 0;
    this.#waiting.delete(response);
  }
}
