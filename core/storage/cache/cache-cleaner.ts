import { setMaxListeners } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { Clock } from "../../base/clock.ts";
import { ContinuumError, messageOf } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Logger } from "../../base/logger.ts";
import { unlessAborted } from "../../base/unless-aborted.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import { liveLease } from "../../catalog/leases.ts";
import { cacheLeasesIn, lastScrub, scrubKey } from "../../catalog/scrubs.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { Host } from "../../ports/host.ts";
import type { FileCache } from "./file-cache.ts";

export interface CleanerContext {
  readonly catalog: Catalog;
  readonly clock: Clock;
  readonly files: FileCache;
  readonly host: Host;
  readonly logger: Logger;
}

/** A query that is under way gets this long to end, and to delete its scratch files itself. */
const scratchWaitMs = 1000;

/**
 * Empties this process's cache whenever an erasure asks, or has asked since the cache was last used. No value is looked
 * for, since a cache can hold one in any form, and all of it can be made again.
 */
export class CacheCleaner {
  readonly #context: CleanerContext;
  readonly #directory: string;
  readonly #unwatch: () => void;
  readonly #users = new Set<Promise<void>>();
  readonly #closers: (() => void)[] = [];
  #interrupt = new AbortController();
  #cleaning: Promise<void> | undefined;
  #failure: ContinuumError | undefined;
  #askedAt = 0;
  #cleanedAt = 0;

  constructor(context: CleanerContext, directory: string) {
    const { catalog } = context;
    this.#context = context;
    this.#directory = directory;
    this.#unwatch = catalog.watch([scrubKey], (snapshot) => this.#notice(snapshot));
    const { stamp } = lastScrub(catalog.latest);
    if (stamp !== this.#readMark()) this.#notice(catalog.latest);
    else this.#askedAt = this.#cleanedAt = stamp;
  }

  /** The stamp of the last scrub that this process has heard of. */
  get askedAt(): number {
    return this.#askedAt;
  }

  /** The stamp of the last scrub for which it has emptied its cache. */
  get cleanedAt(): number {
    return this.#cleanedAt;
  }

  /** The name of this process's scratch folder. */
  get folder(): string {
    return basename(this.#context.files.work);
  }

  /** Where a `process` step keeps its state. The name changes with each scrub, so that older files can be told apart. */
  statePath(job: string, step: string): string {
    return join(this.#directory, "state", job, `${step}${this.#stateEnding(this.#askedAt)}`);
  }

  /** `close` lets go of files that outlast the work which uses them. No interruptible work is under way at its calls. */
  beforeCleaning(close: () => void): void {
    this.#closers.push(close);
  }

  /** For work that keeps state in the cache. It is stopped for a cleaning, and then begun again. */
  async interruptible(signal: AbortSignal, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    for (;;) {
      while (this.#cleaning && !signal.aborted) await unlessAborted(this.#cleaning, signal).catch(() => {});
      const interrupt = this.#interrupt.signal;
      const stop = AbortSignal.any([signal, interrupt]);
      setMaxListeners(0, stop);
      const mustRestart = (): boolean => interrupt.aborted && !signal.aborted;
      const working = work(stop);
      this.#users.add(working);
      try {
        await working;
      } catch (error) {
        if (!mustRestart()) throw error;
      } finally {
        this.#users.delete(working);
      }
      if (!mustRestart()) return;
    }
  }

  /** Waits for any cleaning that is under way. */
  async settled(): Promise<void> {
    while (this.#cleaning) await this.#cleaning;
  }

  /** Throws if the last cleaning failed. */
  check(): void {
    if (this.#failure) throw this.#failure;
  }

  /** Deletes the copies of objects that the processes with this data folder share. */
  async removeCopies(): Promise<void> {
    for (const folder of ["objects", "checksums"])
      for (const path of filesBelow(join(this.#directory, folder))) await rm(path, { force: true });
  }

  async close(): Promise<void> {
    this.#unwatch();
    await this.settled();
  }

  #notice(snapshot: Snapshot): void {
    const { stamp } = lastScrub(snapshot);
    if (stamp === this.#askedAt) return;
    this.#askedAt = stamp;
    const cleaning: Promise<void> = Promise.resolve(this.#cleaning)
      .then(() => this.#cleanOrReport(stamp))
      .finally(() => {
        if (this.#cleaning === cleaning) this.#cleaning = undefined;
      });
    this.#cleaning = cleaning;
  }

  /** A failure holds up no work. The erasure that waits for this process reports it too. */
  async #cleanOrReport(stamp: number): Promise<void> {
    try {
      await this.#clean(stamp);
      this.#cleanedAt = stamp;
      this.#failure = undefined;
    } catch (cause) {
      const problem = `${this.#directory} may hold erased values, and can't be emptied: ${messageOf(cause)}.`;
      this.#failure = new ContinuumError("unavailable", { problem, remedy: "Delete that folder.", cause });
      this.#context.logger.error({}, this.#failure.message);
    }
  }

  async #clean(stamp: number): Promise<void> {
    this.#interrupt.abort();
    await Promise.allSettled(this.#users);
    this.#interrupt = new AbortController();
    for (const close of this.#closers) close();
    await this.#removeScratchFiles();
    await this.removeCopies();
    const isCurrent = (path: string): boolean => path.replace(/-wal$/, "").endsWith(this.#stateEnding(stamp));
    for (const path of filesBelow(join(this.#directory, "state"))) if (!isCurrent(path)) rmSync(path, { force: true });
    if (existsSync(this.#directory)) writeFileSync(join(this.#directory, "scrubbed"), String(stamp));
  }

  /** Another process that is running empties its own folder. One that is idle or dead doesn't, so that is done here. */
  async #removeScratchFiles(): Promise<void> {
    const { catalog, clock, files, host } = this.#context;
    const work = dirname(files.work);
    const found = (existsSync(work) ? readdirSync(work) : []).map((name) => ({
      name,
      paths: filesBelow(join(work, name)),
    }));
    const snapshot = await catalog.snapshot();
    const running = cacheLeasesIn(snapshot).filter(({ name }) => liveLease(snapshot, name, host, clock.now()));
    const paths = found
      .filter(({ name }) => name === this.folder || !running.some(({ folder }) => folder === name))
      .flatMap((folder) => folder.paths);
    for (let waitedMs = 0; waitedMs < scratchWaitMs && paths.some(existsSync); waitedMs += limits.backoffMsMin)
      await clock.sleep(limits.backoffMsMin);
    for (const path of paths) await rm(path, { force: true });
  }

  #stateEnding(stamp: number): string {
    return stamp === 0 ? ".sqlite" : `.${stamp}.sqlite`;
  }

  /** The stamp of the last scrub for which any process emptied this folder. */
  #readMark(): number {
    const path = join(this.#directory, "scrubbed");
    return existsSync(path) ? Number(readFileSync(path, "utf8")) : 0;
  }
}

/** A folder that another process deletes meanwhile has none. */
function filesBelow(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? filesBelow(join(folder, entry.name)) : [join(folder, entry.name)],
    );
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return [];
    throw error;
  }
}
