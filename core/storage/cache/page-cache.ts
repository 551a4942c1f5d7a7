import { readFile } from "node:fs/promises";
import { Semaphore } from "async-mutex";
import { limits } from "../../base/limits.ts";
import type { StoredFile } from "../../catalog/entries.ts";

/** What a page's file holds. The catalog's format version covers it, since only a catalog leads to a page. */
export interface PageContents<Entry> {
  readonly entries: readonly Entry[];
}

/** Gives the entries that a page of an index stores. */
export interface PageReader {
  read(file: StoredFile): Promise<readonly unknown[]>;
}

interface LocalCopies {
  acquire(file: StoredFile): Promise<string>;
  release(file: StoredFile): void;
}

/** Keeps the pages that were last used in memory, parsed. A page never changes, so none is ever out of date. */
export class PageCache implements PageReader {
  readonly #copies: LocalCopies;
  readonly #loads = new Semaphore(limits.transfersAtOnceMax);
  /** By hash, with the least recently used first. */
  readonly #pages = new Map<string, readonly unknown[]>();

  constructor(copies: LocalCopies) {
    this.#copies = copies;
  }

  async read(file: StoredFile): Promise<readonly unknown[]> {
    const entries = this.#pages.get(file.hash) ?? (await this.#loads.runExclusive(() => this.#load(file)));
    this.#pages.delete(file.hash);
    this.#pages.set(file.hash, entries);
    const [oldest] = this.#pages.keys();
    if (oldest !== undefined && this.#pages.size > limits.cachedPagesMax) this.#pages.delete(oldest);
    return entries;
  }

  async #load(file: StoredFile): Promise<readonly unknown[]> {
    try {
      const text = await readFile(await this.#copies.acquire(file), "utf8");
      return (JSON.parse(text) as PageContents<unknown>).entries;
    } finally {
      this.#copies.release(file);
    }
  }
}
