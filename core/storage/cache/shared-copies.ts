import {
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  type Stats,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";

/** The share of the cache's size that is added between two evictions, on average. */
const overshootShare = 1 / 256;
/** The unit in which `stat` counts blocks, on any disk. */
const blockBytes = 512;

/**
 * The copies of objects that a machine's processes share, named by `copyName` and bounded in bytes. Beside a whole
 * one may be a note of its CRC. Nothing here is checked, and no failure here is a fault: the object can be downloaded.
 */
export class SharedCopies {
  readonly #objects: string;
  readonly #crcs: string;
  readonly #bytesMax: number;

  constructor(directory: string, bytesMax: number) {
    this.#objects = join(directory, "objects");
    this.#crcs = join(directory, "checksums");
    this.#bytesMax = bytesMax;
  }

  has(name: string): boolean {
    return existsSync(join(this.#objects, name));
  }

  /** Makes `path` a hard link to a copy, and marks the copy as just used. False if there is none. */
  link(name: string, path: string): boolean {
    try {
      linkSync(join(this.#objects, name), path);
      utimesSync(path, new Date(), statSync(path).mtime);
      return true;
    } catch {
      rmSync(path, { force: true });
      return false;
    }
  }

  add(path: string, name: string, crc: number | undefined): void {
    try {
      mkdirSync(this.#objects, { recursive: true });
      linkSync(path, join(this.#objects, name));
      if (crc !== undefined) this.noteCrc(name, crc);
      if (this.#isEvictionDue(name, diskBytesOf(name, statSync(path)))) this.#evictLeastUsed();
    } catch {}
  }

  remove(name: string): void {
    try {
      for (const folder of [this.#crcs, this.#objects]) rmSync(join(folder, name), { force: true });
    } catch {}
  }

  /** `crc` must come from bytes that were seen to have this hash. */
  noteCrc(hash: string, crc: number): void {
    try {
      mkdirSync(this.#crcs, { recursive: true });
      writeFileSync(join(this.#crcs, hash), String(crc));
    } catch {}
  }

  notedCrc(hash: string): number | undefined {
    try {
      const note = readFileSync(join(this.#crcs, hash), "utf8");
      // A power failure can leave both the note and the copy empty, and the CRC of no bytes is 0.
      return /^\d+$/.test(note) ? Number(note) : undefined;
    } catch {
      return undefined;
    }
  }

  /**
   * Evicting looks at every copy, and an index has very many small pages. So a small copy leads to it only by chance, in
   * proportion to its size. Its hash is the draw, since a count of bytes would be lost with each short process.
   */
  #isEvictionDue(name: string, bytes: number): boolean {
    const draw = Number.parseInt(name.slice(0, 8), 16) / 2 ** 32;
    return draw * this.#bytesMax * overshootShare <= bytes;
  }

  #evictLeastUsed(): void {
    const copies = readdirSync(this.#objects).map((name) => ({ name, stats: statSync(join(this.#objects, name)) }));
    let kept = 0;
    for (const { name, stats } of copies.sort((a, b) => b.stats.atimeMs - a.stats.atimeMs)) {
      kept += diskBytesOf(name, stats);
      if (kept > this.#bytesMax) this.remove(name);
    }
  }
}

/** A copy of some columns is sparse, and counts by the blocks that it fills. */
function diskBytesOf(name: string, { size, blocks }: Stats): number {
  return name.includes(".") ? blocks * blockBytes : size;
}
