import { readFile, rm, stat } from "node:fs/promises";
import type { Budget } from "../../base/budget.ts";
import type { Clock } from "../../base/clock.ts";
import { settleAll } from "../../base/concurrency.ts";
import { conflict, isKind } from "../../base/errors.ts";
import { explainFullDisk } from "../../base/full-disk.ts";
import { limits } from "../../base/limits.ts";
import type { Logger } from "../../base/logger.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import type { InlineFile, StoredFile } from "../../catalog/entries.ts";
import { placeHold } from "../../catalog/holds.ts";
import { registerUpload } from "../../catalog/objects.ts";
import { checkNotErasedSince, lastScrub } from "../../catalog/scrubs.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { type ErasedValues, erasedValuesOf } from "../../catalog/stream/erased-values.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { Host } from "../../ports/host.ts";
import type { Log } from "../../ports/log.ts";
import type { Session } from "../../sql/session.ts";
import { checksumsOfFile } from "../cache/checksums.ts";
import { FetchAhead } from "../cache/fetch-ahead.ts";
import { inlineFileOf } from "../cache/inline-file.ts";
import type { PageReader } from "../cache/page-cache.ts";
import type { MemoryBudget } from "../memory-budget.ts";
import type { FreshRecords } from "../source/fresh-records.ts";
import type { SpoolThreads } from "../source/spool/spool-files.ts";
import { abandonUploads } from "./abandon-uploads.ts";
import type { FileToUpload, StorageTask } from "./task.ts";
import type { TaskResources } from "./task-runner.ts";

/** A task that has begun. `task.ts` describes its methods. */
export class RunningTask implements StorageTask {
  readonly id: string;
  readonly sql: Session;
  readonly signal: AbortSignal | undefined;
  readonly budget: Budget | undefined;
  readonly catalog: Catalog;
  readonly host: Host;
  readonly memory: MemoryBudget;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly spoolThreads: SpoolThreads | undefined;
  readonly pages: PageReader;
  readonly #resources: TaskResources;
  readonly #ended = new AbortController();
  readonly #cleanups: (() => void)[] = [];
  readonly #paths: string[] = [];
  readonly #copies: (StoredFile | InlineFile)[] = [];
  readonly #uploaded: StoredFile[] = [];
  readonly #holding: Promise<void>;
  readonly #beganAt: number;
  #firstStamp: number | undefined;

  constructor(resources: TaskResources, sql: Session, signal: AbortSignal | undefined) {
    this.id = resources.host.newId();
    this.sql = sql;
    this.signal = signal;
    this.budget = resources.budget;
    this.catalog = resources.catalog;
    this.host = resources.host;
    this.memory = resources.memory;
    this.clock = resources.clock;
    this.logger = resources.logger;
    this.spoolThreads = resources.spoolThreads;
    this.pages = resources.files.pages;
    this.#resources = resources;
    this.#beganAt = resources.catalog.latest.stamp;
    this.#holding = this.#holdUntilEnded();
  }

  newId(): string {
    return this.host.newId();
  }

  logOf(stream: StreamSpec): Promise<Log> {
    return this.#resources.logOf(stream);
  }

  freshOf(stream: StreamSpec): FreshRecords {
    return this.#resources.freshOf(stream);
  }

  erasedOf(stream: StreamSpec): ErasedValues | undefined {
    return erasedValuesOf(this.catalog.latest, stream.name);
  }

  locate(file: StoredFile): string {
    return this.#resources.store.locate(file.key);
  }

  async snapshot(): Promise<Snapshot> {
    return this.pin(await this.catalog.snapshot());
  }

  pin(snapshot: Snapshot): Snapshot {
    this.#firstStamp ??= snapshot.stamp;
    return snapshot;
  }

  defer(cleanup: () => void): void {
    this.#cleanups.push(cleanup);
  }

  newPath(extension?: string): string {
    const path = this.#resources.files.newPath(extension);
    this.#paths.push(path);
    return path;
  }

  async scoped<T>(work: () => Promise<T>): Promise<T> {
    const tables = this.sql.mark();
    const copies = this.#copies.length;
    const result = await work();
    await this.sql.dropSince(tables);
    this.#release(copies);
    return result;
  }

  #release(from: number): void {
    for (const file of this.#copies.splice(from)) this.#resources.files.release(file);
  }

  checkBudget(files: readonly (StoredFile | InlineFile)[]): void {
    this.#resources.downloads?.check([...this.#copies, ...files]);
  }

  localPaths(files: readonly (StoredFile | InlineFile)[]): Promise<string[]> {
    const { downloads, files: cache } = this.#resources;
    this.checkBudget(files);
    for (const file of files) this.#copies.push(file);
    return settleAll(files.map((file) => downloads?.inTurn(file, () => cache.acquire(file)) ?? cache.acquire(file)));
  }

  isCached(file: StoredFile): boolean {
    return this.#resources.files.has(file);
  }

  fetchAhead(files: readonly StoredFile[]): FetchAhead {
    // A task with a budget downloads only what `localPaths` has checked against it.
    return new FetchAhead(this.#resources.files, this.#resources.downloads ? [] : files);
  }

  async upload(uploads: readonly FileToUpload[]): Promise<StoredFile[]> {
    const { catalog, store, host, files } = this.#resources;
    const named = uploads.map((upload) => ({ ...upload, key: `${upload.folder}/${host.newId()}${upload.ending}` }));
    const { snapshot } = await catalog.commit((draft) => {
      for (const { key } of named) {
        checkNotErasedSince(draft, key, this.#firstStamp ?? draft.stamp);
        registerUpload(draft, key, this.id);
      }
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

  async storeFile(path: string, folder: string): Promise<StoredFile | InlineFile> {
    if ((await stat(path)).size > limits.inlineBytesMax) {
      const [file] = await this.upload([{ path, folder, ending: ".parquet", cached: true }]);
      if (file) return file;
    }
    return inlineFileOf(await readFile(path));
  }

  /** Gives an error of its work a kind that says whether to try again. */
  async explain(error: unknown): Promise<unknown> {
    const { files } = this.#resources;
    if (isKind(error, "damaged") && (await this.#isOlderThanSweep()))
      return conflict("An erasure deleted a file that was still being read.");
    return explainFullDisk(files.explain(error), files.work);
  }

  /** A missing object is then no damage. If it is, the next try begins after that sweep, and says so. */
  async #isOlderThanSweep(): Promise<boolean> {
    const snapshot = await this.catalog.snapshot().catch(() => undefined);
    const began = Math.min(this.#beganAt, this.#firstStamp ?? Infinity);
    return snapshot !== undefined && lastScrub(snapshot).sweptAt > began;
  }

  async end(): Promise<void> {
    this.#ended.abort();
    await this.#holding;
    this.sql.close();
    this.#release(0);
    for (const cleanup of this.#cleanups.splice(0).reverse()) cleanup();
    // Deleting a large file can take a tenth of a second, which must not hold up a tick.
    await settleAll(this.#paths.splice(0).map((path) => rm(path, { force: true, recursive: true })));
  }

  /** Makes garbage of a failed task's uploads. One that landed after the sweeper cancelled it would stay for ever. */
  async abandonUploads(): Promise<void> {
    if (this.#uploaded.length === 0) return;
    await abandonUploads(this.catalog, this.pages, this.#uploaded).catch(() => {});
  }

  /** A retired file outlives its entry by a grace period. A task that lasts longer renews a hold on its files. */
  async #holdUntilEnded(): Promise<void> {
    const ended = this.#ended.signal;
    for (;;) {
      await this.clock.sleep(limits.graceMs / 4, ended);
      if (ended.aborted) return;
      const renew = this.catalog.commit((draft) => {
        const hold = { id: this.id, from: this.#firstStamp ?? draft.stamp, to: Number.MAX_SAFE_INTEGER };
        placeHold(draft, hold, limits.graceMs);
      });
      // A hold that can't be renewed may cost this task its files, which it would report itself.
      await renew.catch(() => {});
    }
  }
}
