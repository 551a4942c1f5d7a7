import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Semaphore } from "async-mutex";
import { ContinuumError, isKind } from "../../base/errors.ts";
import { fingerprint } from "../../base/fingerprint.ts";
import { limits } from "../../base/limits.ts";
import type { InlineFile, StoredFile } from "../../catalog/entries.ts";
import type { Host } from "../../ports/host.ts";
import type { Store } from "../../ports/store.ts";
import { checksumsOfBytes, checksumsOfFile, crcOfFile } from "./checksums.ts";
import {
  copyName,
  type Downloaded,
  downloadColumns,
  type FileColumns,
  type GetRange,
  hasColumns,
  isFileColumns,
} from "./column-copy.ts";
import { bytesOfInlineFile } from "./inline-file.ts";
import { PageCache, type PageReader } from "./page-cache.ts";
import { SharedCopies } from "./shared-copies.ts";

/** Copies that are read at once to check them. More would only wait for libuv's four threads. */
const checksAtOnceMax = 4;

/** The disk that an empty cache may fill beside the shared one, so that neighbouring chunks share their downloads. */
const emptyCacheBytesMax = 2 ** 30;

export async function hashFile(path: string): Promise<string> {
  return (await checksumsOfFile(path)).hash;
}

/** A file in this process's folder, with the CRC that it has while it is whole, or else the columns that it is for. */
type Copy = { readonly path: string } & ({ readonly crc: number } | { readonly file: FileColumns });

/** The tasks that are using one file. */
interface Use {
  users: number;
  copy?: Copy | undefined;
  /** A check or download that is under way. Tasks that come meanwhile share it. */
  pending?: Promise<Copy> | undefined;
}

/**
 * Local copies of listed files. A file in use is a hard link in this process's own folder, so no eviction can pull it
 * from under a query.
 *
 * DuckDB doesn't notice every flipped bit, and what it reads may become results or a new segment. So a copy is checked
 * each time that it is handed out, however lately it was checked before, and one that fails is fetched again.
 */
export class FileCache {
  /** This process's scratch folder. */
  readonly work: string;
  readonly bytesMax: number;
  /** The keys of objects that were found missing or corrupt, and that no repair has been tried on yet. */
  readonly damaged = new Set<string>();
  readonly pages: PageReader = new PageCache(this);
  readonly #shared: SharedCopies;
  readonly #store: Store;
  readonly #host: Host;
  readonly #transfers = new Semaphore(limits.transfersAtOnceMax);
  readonly #checks = new Semaphore(checksAtOnceMax);
  readonly #inUse = new Map<string, Use>();
  #paths = 0;

  constructor(directory: string, store: Store, host: Host, bytesMax: number) {
    const machine = fingerprint(host.machine);
    this.#shared = new SharedCopies(directory, bytesMax);
    this.work = join(directory, "work", `${machine}-${host.pid}-${host.newId()}`);
    this.#store = store;
    this.#host = host;
    this.bytesMax = bytesMax;
    mkdirSync(this.work, { recursive: true });
    removeDeadFolders(join(directory, "work"), machine, host);
  }

  /** Lends a cache that starts empty and is deleted afterwards, for work that must read the store itself. */
  async withEmptyCache<T>(use: (files: FileCache) => Promise<T>): Promise<T> {
    const directory = this.newPath("cache");
    try {
      return await use(new FileCache(directory, this.#store, this.#host, Math.min(this.bytesMax, emptyCacheBytesMax)));
    } finally {
      rmSync(directory, { recursive: true, force: true });
    }
  }

  /** A path that nothing has used. The folder is made again in case the cache was deleted. */
  newPath(extension = "parquet"): string {
    mkdirSync(this.work, { recursive: true });
    return join(this.work, `${++this.#paths}.${extension}`);
  }

  /** Whether there is a copy, or one on its way. It may yet fail its check. */
  has(file: StoredFile): boolean {
    return this.#inUse.has(copyName(file)) || this.#shared.has(file.hash) || this.#shared.has(copyName(file));
  }

  /** A local copy that has just been checked, which lasts until `release`. Call that even if this fails. */
  async acquire(file: StoredFile | InlineFile): Promise<string> {
    const use = this.#inUse.get(copyName(file)) ?? { users: 0 };
    use.users++;
    this.#inUse.set(copyName(file), use);
    use.pending ??= this.#prepare(file, use).finally(() => {
      use.pending = undefined;
      this.#dropIfUnused(file, use);
    });
    return (await use.pending).path;
  }

  release(file: StoredFile | InlineFile): void {
    const use = this.#inUse.get(copyName(file));
    if (!use) return;
    use.users--;
    this.#dropIfUnused(file, use);
  }

  /** Copies an object from the store itself, and checks it. Returns its CRC. */
  async download(file: StoredFile, path: string): Promise<number> {
    const found = await this.#transfers.runExclusive(() => this.#store.get(file.key, path));
    return this.#checkDownload(file, path, found);
  }

  async #checkDownload(file: StoredFile, path: string, found: boolean): Promise<number> {
    const checksums = found ? await checksumsOfFile(path) : undefined;
    if (checksums?.hash === file.hash) return checksums.crc;
    rmSync(path, { force: true });
    this.damaged.add(file.key);
    throw new ContinuumError("damaged", {
      problem: `${this.#store.locate(file.key)} ${found ? "doesn't match the hash in the catalog" : "is missing"}.`,
      remedy: 'Restore the object, or run "continuum verify --repair" to make it again from what is left.',
    });
  }

  /** Keeps a file whose hash is known. Without its CRC, its first check is the slower one, by that hash. */
  admit(path: string, hash: string, crc?: number): void {
    this.#shared.add(path, hash, crc);
  }

  /** Makes a retryable error of a scratch file that has gone, as when the cache is deleted under a run. */
  explain(cause: unknown): unknown {
    const { code, path } = (cause ?? {}) as NodeJS.ErrnoException;
    if (code !== "ENOENT" || !path?.startsWith(this.work)) return cause;
    const problem = `${path} was deleted while it was in use.`;
    return new ContinuumError("unavailable", { problem, remedy: "Nothing was lost. Try again.", cause });
  }

  close(): void {
    rmSync(this.work, { recursive: true, force: true });
  }

  async #prepare(file: StoredFile | InlineFile, use: Use): Promise<Copy> {
    if (use.copy) {
      if (await this.#isIntact(use.copy)) return use.copy;
      // A task that was given this path and has yet to read it now fails and retries, instead of reading the damage.
      rmSync(use.copy.path, { force: true });
      use.copy = undefined;
    }
    if ("base64" in file) use.copy = this.#fromCatalog(file);
    else use.copy = await (isFileColumns(file) ? this.#columnsFromCacheOrStore(file) : this.#fromCacheOrStore(file));
    return use.copy;
  }

  #dropIfUnused(file: StoredFile | InlineFile, use: Use): void {
    if (use.users > 0 || use.pending) return;
    this.#inUse.delete(copyName(file));
    try {
      if (use.copy) rmSync(use.copy.path, { force: true });
    } catch {
      // It goes with this process's folder.
    }
  }

  #fromCatalog(file: InlineFile): Copy {
    const bytes = bytesOfInlineFile(file);
    const path = this.newPath();
    writeFileSync(path, bytes);
    return { path, crc: checksumsOfBytes(bytes).crc };
  }

  async #fromCacheOrStore(file: StoredFile): Promise<Copy> {
    const path = this.newPath();
    if (this.#shared.link(file.hash, path)) {
      const copy = await this.#checkShared(file, path);
      if (copy) return copy;
      rmSync(path, { force: true });
      this.#shared.remove(file.hash);
    }
    const crc = await this.download(file, path);
    this.admit(path, file.hash, crc);
    return { path, crc };
  }

  async #columnsFromCacheOrStore(file: FileColumns): Promise<Copy> {
    const copy = { path: this.newPath(), file };
    for (const name of [file.hash, copyName(file)]) {
      if (!this.#shared.link(name, copy.path)) continue;
      if (await this.#isIntact(copy)) return copy;
      rmSync(copy.path, { force: true });
      this.#shared.remove(name);
    }
    const downloaded = await this.#downloadColumns(file, copy.path);
    if (downloaded === "columns") this.#shared.add(copy.path, copyName(file), undefined);
    else if (downloaded === "whole") this.admit(copy.path, file.hash, await this.#checkDownload(file, copy.path, true));
    // Only the hash of the whole object says that it is damaged.
    else this.admit(copy.path, file.hash, await this.download(file, copy.path));
    return copy;
  }

  async #downloadColumns(file: FileColumns, path: string): Promise<Downloaded> {
    const get: GetRange = (target, { from, to }) =>
      this.#store.get(file.key, target, from, to).catch((error: unknown) => {
        // A store refuses a range past the end of an object that has been cut short. Any other refusal comes again.
        if (isKind(error, "invalid")) return false;
        throw error;
      });
    const scratch = this.newPath();
    let downloaded: Downloaded = "nothing";
    try {
      downloaded = await this.#transfers.runExclusive(() => downloadColumns(file, get, path, scratch));
      return downloaded;
    } finally {
      rmSync(scratch, { force: true });
      if (downloaded === "nothing") rmSync(path, { force: true });
    }
  }

  /** The noted CRC is enough to pass a copy. Only the catalog's hash fails one, since the note may be what is damaged. */
  async #checkShared(file: StoredFile, path: string): Promise<Copy | undefined> {
    const noted = this.#shared.notedCrc(file.hash);
    if (noted !== undefined && (await this.#isIntact({ path, crc: noted }))) return { path, crc: noted };
    const checksums = await this.#checks.runExclusive(() => checksumsOfFile(path)).catch(() => undefined);
    if (checksums?.hash !== file.hash) return undefined;
    this.#shared.noteCrc(file.hash, checksums.crc);
    return { path, crc: checksums.crc };
  }

  /** A copy that can't be read, as on a bad sector, is not intact. */
  #isIntact(copy: Copy): Promise<boolean> {
    const check = async (): Promise<boolean> =>
      "crc" in copy ? (await crcOfFile(copy.path)) === copy.crc : hasColumns(copy.path, copy.file);
    return this.#checks.runExclusive(check).catch(() => false);
  }
}

/** Deletes the scratch folders that this machine's dead processes have left behind. */
function removeDeadFolders(parent: string, machine: string, host: Host): void {
  for (const name of readdirSync(parent)) {
    const [owner, pid] = name.split("-");
    if (owner === machine && !host.isAlive(Number(pid))) rmSync(join(parent, name), { recursive: true, force: true });
  }
}
