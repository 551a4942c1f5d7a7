import { join } from "node:path";
import type { Clock } from "../../../base/clock.ts";
import { assert } from "../../../base/errors.ts";
import { limits } from "../../../base/limits.ts";
import type { SavedRows } from "../../../catalog/entries.ts";
import type { Host } from "../../../ports/host.ts";
import type { OpenStateCache, StateCache } from "../../../ports/state-cache.ts";
import type { Session } from "../../../sql/session.ts";
import { ident } from "../../../sql/text.ts";
import type { FileCache } from "../../../storage/cache/file-cache.ts";
import type { WriteTask } from "../../../storage/tasks/task.ts";
import type { ProcessStep } from "../../process/step.ts";
import type { Step } from "../../step.ts";
import { Fallbacks } from "./fallbacks.ts";
import { StateTable } from "./state-table.ts";

/** Where operator state is kept on this machine. */
export interface OperatorStateContext {
  readonly clock: Clock;
  readonly host: Host;
  /** The project's data folder. */
  readonly directory: string;
  readonly files: FileCache;
  readonly openStateCache: OpenStateCache;
}

/** What one job keeps between refreshes. All of it is a cache, and one refresh uses it at a time. */
export class OperatorState {
  readonly #context: OperatorStateContext;
  readonly #job: string | undefined;
  readonly #id: string;
  readonly #saved: readonly SavedRows[];
  readonly #tables = new Map<string, StateTable>();
  readonly #processCaches = new Map<string, StateCache>();
  #fallbacks = { current: new Fallbacks(), since: -Infinity };

  /**
   * With a job's name, the caches of its `process` steps are files that survive a restart. `saved` is what an earlier
   * `save` gave.
   */
  constructor(context: OperatorStateContext, job?: string, saved: readonly SavedRows[] = []) {
    this.#saved = saved;
    this.#context = context;
    this.#job = job;
    this.#id = context.host.newId();
  }

  /** New, temporary state, for computing something apart from the job's own results. */
  emptyCopy(): OperatorState {
    return new OperatorState(this.#context);
  }

  /**
   * The fallbacks in use. They carry over between refreshes, so that each doesn't fail in the same way first. They are
   * reset now and then, since the cause may have passed.
   */
  fallbacks(): Fallbacks {
    const now = this.#context.clock.now();
    if (Math.abs(now - this.#fallbacks.since) >= limits.fallbacksMs)
      this.#fallbacks = { current: new Fallbacks(), since: now };
    return this.#fallbacks.current;
  }

  /**
   * The table in which a step keeps its rows. It is named by `path`, the way to the step from the top of the plan,
   * since one step may be read in two places.
   */
  table(path: string, source: Step): StateTable {
    const saved = this.#saved.find((rows) => rows.path === path);
    const table = this.#tables.get(path) ?? new StateTable(ident(`_held ${this.#id} ${path}`), source, saved);
    this.#tables.set(path, table);
    return table;
  }

  /** Writes each table to the store, so that a later `OperatorState` can start from them. */
  async save(task: WriteTask): Promise<SavedRows[]> {
    const saved: SavedRows[] = [];
    for (const [path, table] of this.#tables) {
      const rows = await table.save(task, `jobs/${this.#job}/saved`);
      if (rows) saved.push({ path, ...rows });
    }
    return saved;
  }

  /** Drops the tables to free their memory. They are rebuilt when they are next needed. */
  async drop(sql: Session): Promise<void> {
    for (const table of this.#tables.values()) await table.drop(sql);
  }

  /** Each key's state for a `process` step. If another process has the job's file open, it uses a temporary one. */
  processCache({ name }: ProcessStep): StateCache {
    const { directory, files, openStateCache } = this.#context;
    const openDurable = (): StateCache | undefined =>
      this.#job === undefined
        ? undefined
        : openStateCache(join(directory, "cache", "state", this.#job, `${name}.sqlite`));
    const cache = this.#processCaches.get(name) ?? openDurable() ?? openStateCache(files.newPath("sqlite"));
    assert(cache, "no other process has a new file open");
    this.#processCaches.set(name, cache);
    return cache;
  }

  /** Call it once a refresh has published, with the token that it published. */
  commitProcessCaches(token: string): void {
    for (const cache of this.#processCaches.values()) cache.commit(token);
  }

  rollBackProcessCaches(): void {
    for (const cache of this.#processCaches.values()) cache.rollback();
  }

  close(): void {
    for (const cache of this.#processCaches.values()) cache.close();
    this.#processCaches.clear();
  }
}
