import type { Budget } from "../../base/budget.ts";
import type { Clock } from "../../base/clock.ts";
import { explainFullDisk } from "../../base/full-disk.ts";
import type { Logger } from "../../base/logger.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import type { InlineFile, StoredFile } from "../../catalog/entries.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { Host } from "../../ports/host.ts";
import type { Log } from "../../ports/log.ts";
import type { Store } from "../../ports/store.ts";
import type { Database } from "../../sql/database.ts";
import type { FileCache } from "../cache/file-cache.ts";
import type { PageReader } from "../cache/page-cache.ts";
import type { MemoryBudget } from "../memory-budget.ts";
import type { FreshRecords } from "../source/fresh-records.ts";
import type { SpoolThreads } from "../source/spool/spool-files.ts";
import { RunningTask } from "./running-task.ts";
import type { StorageTask } from "./task.ts";

/** For work that computes something in a task, and commits it. */
export interface TaskContext {
  readonly catalog: Catalog;
  readonly tasks: TaskRunner;
}

/** What a process's tasks share. */
export interface TaskResources {
  readonly catalog: Catalog;
  readonly store: Store;
  readonly files: FileCache;
  readonly database: Pick<Database, "connect"> & Partial<Pick<Database, "connectQuick">>;
  readonly memory: MemoryBudget;
  readonly host: Host;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly spoolThreads?: SpoolThreads | undefined;
  /** Connects on first use, so that reading results needs no log. */
  logOf(stream: StreamSpec): Promise<Log>;
  freshOf(stream: StreamSpec): FreshRecords;
  /** Both are set for the tasks of views and requests. */
  readonly budget?: Budget;
  readonly downloads?: DownloadLimits;
}

/** Bounds what a task takes from the store. */
export interface DownloadLimits {
  /** Throws if one task may not use all of these files. */
  check(files: readonly (StoredFile | InlineFile)[]): void;
  inTurn(file: StoredFile | InlineFile, fetch: () => Promise<string>): Promise<string>;
}

/** Starts tasks. It is the only way from the layers above to the store, the cache and DuckDB's sessions. */
export class TaskRunner {
  readonly #resources: TaskResources;

  constructor(resources: TaskResources) {
    this.#resources = resources;
  }

  /** Reading an index needs no task, since it is over long before a replaced page is deleted. */
  get pages(): PageReader {
    return this.#resources.files.pages;
  }

  /** A runner whose tasks differ in some resources, as a view's have a DuckDB of their own. */
  with(resources: Partial<TaskResources>): TaskRunner {
    return new TaskRunner({ ...this.#resources, ...resources });
  }

  /** A runner for short work that new results wait for. */
  quick(): TaskRunner {
    const { database } = this.#resources;
    return this.with({
      database: { connect: (signal) => database.connectQuick?.(signal) ?? database.connect(signal) },
    });
  }

  /** Does `work` in a task, which ends with it. */
  run<T>(signal: AbortSignal | undefined, work: (task: StorageTask) => Promise<T>): Promise<T> {
    return this.runIfNeeded(signal, async (startTask) => work(await startTask()));
  }

  /** The same for work that seldom needs a task. It begins at the first call of `startTask`, and later ones give the same. */
  async runIfNeeded<T>(
    signal: AbortSignal | undefined,
    work: (startTask: () => Promise<StorageTask>) => Promise<T>,
  ): Promise<T> {
    const { files } = this.#resources;
    let task: RunningTask | undefined;
    const startTask = async (): Promise<StorageTask> => {
      task ??= await this.#start(signal);
      return task;
    };
    try {
      return await work(startTask);
    } catch (error) {
      await task?.abandonUploads();
      throw task ? await task.explain(error) : explainFullDisk(error, files.work);
    } finally {
      await task?.end();
    }
  }

  /** For a task that outlives the call, as one whose rows are streamed does. The caller must end it. */
  begin(signal?: AbortSignal): Promise<StorageTask & Pick<RunningTask, "end" | "explain">> {
    return this.#start(signal);
  }

  async #start(signal: AbortSignal | undefined): Promise<RunningTask> {
    return new RunningTask(this.#resources, await this.#resources.database.connect(signal), signal);
  }
}
