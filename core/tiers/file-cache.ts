import { createHash } from "node:crypto";
import { linkSync, mkdirSync, readdirSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import type { InlineFile, StoredFile } from "../catalog/entries.ts";
import { ContinuumError, messageOf } from "../errors.ts";
import { Gate } from "../gate.ts";
import { limits } from "../limits.ts";
import { fingerprint } from "../plan/fingerprint.ts";
import type { Host } from "../ports/host.ts";
import type { Store } from "../ports/store.ts";
import { Spares } from "../spares.ts";

const spareChunks = new Spares(() => Buffer.allocUnsafeSlow(1 << 20));

export async function hashFile(path: string): Promise<string> {
  const hash = createHash("sha256");
  const [file, chunk] = [await open(path), spareChunks.take()];
  try {
    for (let read = await file.read(chunk); read.bytesRead > 0; read = await file.read(chunk))
      hash.update(chunk.subarray(0, read.bytesRead));
  } finally {
    spareChunks.give(chunk);
    await file.close();
  }
  return hash.digest("hex");
}

/**
 * Local copies of listed files, by content hash, shared by a machine's processes and bounded in bytes.
 * A file in use is a hard link in this process's own folder, so no eviction can pull it from under a query.
 */
export class FileCache {
  /** This process's scratch folder. */
  readonly work: string;
  /** The keys of objects that were found missing or corrupt, until somebody sees to them. */
  readonly damaged = new Set<string>();
  readonly #shared: string;
  readonly #store: Store;
  readonly #bytesMax: number;
  readonly #transfers = new Gate(limits.transfersAtOnceMax);
  readonly #inUse = new Map<string, { users: number; readonly ready: Promise<string> }>();
  #paths = 0;

  constructor(directory: string, store: Store, host: Host, bytesMax: number) {
    const machine = fingerprint(host.machine);
    this.#shared = join(directory, "objects");
    this.work = join(directory, "work", `${machine}-${host.pid}-${host.newId()}`);
    this.#store = store;
    this.#bytesMax = bytesMax;
    mkdirSync(this.work, { recursive: true });
    for (const name of readdirSync(join(directory, "work"))) {
      const [owner, pid] = name.split("-");
      if (owner === machine && !host.isAlive(Number(pid)))
        rmSync(join(directory, "work", name), { recursive: true, force: true });
    }
  }

  /** A path that nothing has used. The folder is made again in case the cache was deleted. */
  newPath(extension = "parquet"): string {
    mkdirSync(this.work, { recursive: true });
    return join(this.work, `${++this.#paths}.${extension}`);
  }

  /** A checked local copy, which lasts until `release`. Call that even if this fails. */
  acquire(file: StoredFile | InlineFile): Promise<string> {
    const use = this.#inUse.get(file.hash) ?? { users: 0, ready: this.#fetch(file) };
    use.users++;
    this.#inUse.set(file.hash, use);
    use.ready.catch(() => {});
    return use.ready;
  }

  release(file: StoredFile | InlineFile): void {
    const use = this.#inUse.get(file.hash);
    if (!use || --use.users > 0) return;
    this.#inUse.delete(file.hash);
    use.ready.then((path) => rmSync(path, { force: true })).catch(() => {});
  }

  /** Copies an object from the store itself, and checks it. */
  async download(file: StoredFile, path: string): Promise<void> {
    const found = await this.#transfers.run(() => this.#store.get(file.key, path));
    if (found && (await hashFile(path)) === file.hash) return;
    rmSync(path, { force: true });
    this.damaged.add(file.key);
    throw new ContinuumError("damaged", {
      problem: `${this.#store.locate(file.key)} ${found ? "doesn't match the hash in the catalog" : "is missing"}.`,
      remedy: 'Restore the object, or run "continuum verify --repair" to make it again from what is left.',
    });
  }

  /** Keeps a file whose hash is known. Failing to is no fault: it can be downloaded. */
  admit(path: string, hash: string): void {
    try {
      mkdirSync(this.#shared, { recursive: true });
      linkSync(path, join(this.#shared, hash));
      this.#evict();
    } catch {}
  }

  /** A scratch file that has gone, as when the cache is deleted under a run, is a fault that passes. */
  explain(cause: unknown): unknown {
    const { code, path } = (cause ?? {}) as NodeJS.ErrnoException;
    if (code !== "ENOENT" || !path?.startsWith(this.work)) return cause;
    const problem = `${path} was deleted while it was in use.`;
    return new ContinuumError("unavailable", { problem, remedy: "Nothing was lost. Try again.", cause });
  }

  close(): void {
    rmSync(this.work, { recursive: true, force: true });
  }

  async #fetch(file: StoredFile | InlineFile): Promise<string> {
    const path = this.newPath();
    if ("base64" in file) {
      onDisk(() => writeFileSync(path, Buffer.from(file.base64, "base64")));
    } else if (!this.#link(file, path)) {
      await this.download(file, path);
      this.admit(path, file.hash);
    }
    return path;
  }

  #link(file: StoredFile, path: string): boolean {
    const shared = join(this.#shared, file.hash);
    try {
      // A copy that was cut short by a power failure is fetched again.
      if (statSync(shared).size !== file.bytes) rmSync(shared);
      linkSync(shared, path);
      utimesSync(path, new Date(), statSync(path).mtime);
      return true;
    } catch {
      rmSync(path, { force: true });
      return false;
    }
  }

  #evict(): void {
    const files = readdirSync(this.#shared).map((name) => ({
      path: join(this.#shared, name),
      stats: statSync(join(this.#shared, name)),
    }));
    let kept = 0;
    for (const { path, stats } of files.sort((a, b) => b.stats.atimeMs - a.stats.atimeMs)) {
      kept += stats.size;
      if (kept > this.#bytesMax) rmSync(path, { force: true });
    }
  }
}

function onDisk(write: () => void): void {
  try {
    write();
  } catch (cause) {
    const problem = `The cache can't be written: ${messageOf(cause)}.`;
    throw new ContinuumError("unavailable", { problem, remedy: "Make room on the disk.", cause });
  }
}
