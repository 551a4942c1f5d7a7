import { limits } from "../../base/limits.ts";
import type { StoredFile } from "../../catalog/entries.ts";
import type { FileCache } from "./file-cache.ts";

/**
 * Downloads files in the background, in order, and keeps their copies from eviction until it is ended. It takes no more
 * than the cache's size. It reports no failure, since whoever reads the file later tries again and reports its own.
 */
export class FetchAhead {
  readonly #cache: FileCache;
  readonly #waiting: StoredFile[] = [];
  readonly #held: StoredFile[] = [];
  readonly #fetching: Promise<unknown>;

  constructor(cache: FileCache, files: readonly StoredFile[]) {
    this.#cache = cache;
    let bytes = 0;
    for (const file of files.filter((each) => !cache.has(each))) {
      bytes += file.bytes;
      if (bytes <= cache.bytesMax) this.#waiting.push(file);
    }
    this.#fetching = Promise.all(Array.from({ length: limits.transfersAheadMax }, () => this.#fetchInTurn()));
  }

  /** Begins no more downloads, waits for those under way, and lets go of the copies. */
  async end(): Promise<void> {
    this.#waiting.length = 0;
    await this.#fetching;
    for (const file of this.#held.splice(0)) this.#cache.release(file);
  }

  async #fetchInTurn(): Promise<void> {
    for (let file = this.#waiting.shift(); file; file = this.#waiting.shift()) {
      // The reader may have overtaken us.
      if (this.#cache.has(file)) continue;
      this.#held.push(file);
      await this.#cache.acquire(file).catch(() => {
        this.#waiting.length = 0;
      });
    }
  }
}
