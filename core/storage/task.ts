import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { settleAll } from "../base/concurrency.ts";
import { explainFullDisk } from "../base/full-disk.ts";
import { limits } from "../base/limits.ts";
import type { InlineFile, StoredFile } from "../catalog/entries.ts";
import { placeHold } from "../catalog/holds.ts";
import { forgetUpload, listedFiles, registerUpload, retireFile } from "../catalog/objects.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import type { Session } from "../sql/session.ts";
import { checksumsOfFile } from "./cache/checksums.ts";
import type { Runtime } from "./runtime.ts";

export interface Upload {
  readonly path: string;
  /** The key's folder and ending; a unique name goes between them. */
  readonly folder: string;
  readonly ending: string;
  /** Whether to keep a local copy. */
  readonly cached: boolean;
}

/** One piece of work: a DuckDB session, and the files and uploads that must last as long as it does. */
export class Task {
  readonly runtime: Runtime;
  readonly sql: Session;
  readonly signal: AbortSignal | undefined;
  readonly id: string;
  readonly #ended = new AbortController();
  readonly #cleanups: (() => void)[] = [];
  readonly #copies: (StoredFile | InlineFile)[] = [];
  readonly #uploaded: StoredFile[] = [];
  readonly #holding: Promise<void>;
  #firstStamp: number | undefined;

  private constructor(runtime: Runtime, sql: Session, signal: AbortSignal | undefined) {
    this.runtime = runtime;
    this.sql = sql;
    this.signal = signal;
    this.id = runtime.host.newId();
    this.#holding = this.#hold();
  }

  static async begin(runtime: Runtime, signal?: AbortSignal): Promise<Task> {
    return new Task(runtime, await runtime.database.connect(signal), signal);
  }

  static async run<T>(runtime: Runtime, signal: AbortSignal | undefined, work: (task: Task) => Promise<T>): Promise<T> {
    const task = await Task.begin(runtime, signal);
    try {
      return await work(task);
    } catch (error) {
      await task.#abandonUploads();
      throw explainFullDisk(runtime.files.explain(error), runtime.files.work);
    } finally {
      await task.end();
    }
  }

  /** A snapshot whose objects the sweeper leaves alone, however long this task takes. */
  async snapshot(): Promise<Snapshot> {
    return this.pin(await this.runtime.catalog.snapshot());
  }

  /** The same promise for a snapshot that was taken a moment ago. */
  pin(snapshot: Snapshot): Snapshot {
    this.#firstStamp ??= snapshot.stamp;
    return snapshot;
  }

  defer(cleanup: () => void): void {
    this.#cleanups.push(cleanup);
  }

  newPath(extension?: string): string {
    const path = this.runtime.files.newPath(extension);
    this.defer(() => rmSync(path, { force: true }));
    return path;
  }

  /** Lets go of the tables and local copies that `work` used once it ends, so that long work needs only a chunk's. */
  async scoped<T>(work: () => Promise<T>): Promise<T> {
    const [tables, copies] = [this.sql.mark(), this.#copies.length];
    const result = await work();
    await this.sql.dropSince(tables);
    this.#release(copies);
    return result;
  }

  #release(from: number): void {
    for (const file of this.#copies.splice(from)) this.runtime.files.release(file);
  }

  localPaths(files: readonly (StoredFile | InlineFile)[]): Promise<string[]> {
    const { downloads, files: cache } = this.runtime;
    downloads?.check([...this.#copies, ...files]);
    for (const file of files) this.#copies.push(file);
    return settleAll(files.map((file) => downloads?.inTurn(file, () => cache.acquire(file)) ?? cache.acquire(file)));
  }

  /** Register, then upload. A crash after this leaves only objects that the sweeper knows about. */
  async upload(uploads: readonly Upload[]): Promise<StoredFile[]> {
    const { catalog, store, host, files } = this.runtime;
    const named = uploads.map((upload) => ({ ...upload, key: `${upload.folder}/${host.newId()}${upload.ending}` }));
    const { snapshot } = await catalog.commit((draft) => {
      for (const { key } of named) registerUpload(draft, key, this.id);
    });
    return settleAll(
      named.map(async ({ key, path, cached }) => {
        const [{ hash, crc }, { size }] = await Promise.all([checksumsOfFile(path), stat(path)]);
        const file = { key, hash, bytes: size, stamp: snapshot.stamp };
        this.#uploaded.push(file);
        await store.put(key, path);
        if (cached) files.admit(path, hash, crc);
        return file;
      }),
    );
  }

  /** A small file goes into the catalog, and needs no upload. */
  async storeFile(path: string, folder: string): Promise<StoredFile | InlineFile> {
    if ((await stat(path)).size > limits.inlineBytesMax) {
      const [file] = await this.upload([{ path, folder, ending: ".parquet", cached: true }]);
      if (file) return file;
    }
    const bytes = await readFile(path);
    return {
      base64: bytes.toString("base64"),
      hash: createHash("sha256").update(bytes).digest("hex"),
      bytes: bytes.length,
    };
  }

  async end(): Promise<void> {
    this.#ended.abort();
    await this.#holding;
    this.sql.close();
    this.#release(0);
    for (const cleanup of this.#cleanups.splice(0).reverse()) cleanup();
  }

  /** An upload that was cancelled and swept before it landed would otherwise stay for ever. */
  async #abandonUploads(): Promise<void> {
    if (this.#uploaded.length === 0) return;
    const abandon = this.runtime.catalog.commit((draft) => {
      // The commit may have succeeded and only reported failure.
      const listed = new Set(listedFiles(draft).map((file) => file.key));
      for (const file of this.#uploaded.filter(({ key }) => !listed.has(key))) {
        forgetUpload(draft, file.key);
        retireFile(draft, file);
      }
    });
    await abandon.catch(() => {});
  }

  async #hold(): Promise<void> {
    const { clock, catalog } = this.runtime;
    const ended = this.#ended.signal;
    for (await clock.sleep(limits.graceMs / 4, ended); !ended.aborted; await clock.sleep(limits.graceMs / 4, ended)) {
      const renew = catalog.commit((draft) => {
        const hold = { id: this.id, from: this.#firstStamp ?? draft.stamp, to: Number.MAX_SAFE_INTEGER };
        placeHold(draft, hold, limits.graceMs);
      });
      // A hold that can't be renewed may cost this task its files, which it would report itself.
      await renew.catch(() => {});
    }
  }
}
