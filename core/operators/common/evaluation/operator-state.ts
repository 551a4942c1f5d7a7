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
  readonly #held = new Map<string, StateTable>();
  readonly #states = new Map<string, StateCache>();
  #fallbacks = { taken: new Fallbacks(), since: -Infinity };

  /** With a job's name, its state caches outlast the process. */
  constructor(context: OperatorStateContext, job?: string, saved: readonly SavedRows[] = []) {
    this.#saved = saved;
    this.#context = context;
    this.#job = job;
    this.#id = context.host.newId();
  }

  /** State that begins empty and outlasts nothing, for computing something apart from the job's own results. */
  emptyCopy(): OperatorState {
    return new OperatorState(this.#context);
  }

  /** They are kept from one refresh to the next, so that a failure isn't met again, and dropped now and then. */
  fallbacks(): Fallbacks {
    const now = this.#context.clock.now();
    if (Math.abs(now - this.#fallbacks.since) >= limits.fallbacksMs)
      this.#fallbacks = { taken: new Fallbacks(), since: now };
    return this.#fallbacks.taken;
  }

  /** `path` is the way to a step from the top of the plan, since one step may be read in two places. */
  table(path: string, source: Step): StateTable {
    const saved = this.#saved.find((rows) => rows.path === path);
    const held = this.#held.get(path) ?? new StateTable(ident(`_held ${this.#id} ${path}`), source, saved);
    this.#held.set(path, held);
    return held;
  }

  /** What a later workspace can begin from. Nothing, if this one has held nothing. */
  async save(task: WriteTask): Promise<SavedRows[]> {
    const saved: SavedRows[] = [];
    for (const [path, held] of this.#held) {
      const rows = await held.save(task, `jobs/${this.#job}/saved`);
      if (rows) saved.push({ path, ...rows });
    }
    return saved;
  }

  /** Gives back the memory of what is held. */
  async drop(sql: Session): Promise<void> {
    for (const held of this.#held.values()) await held.drop(sql);
  }

  processCache({ name }: ProcessStep): StateCache {
    const { directory, files, openStateCache } = this.#context;
    const lasting = (): StateCache | undefined =>
      this.#job === undefined
        ? undefined
        : openStateCache(join(directory, "cache", "state", this.#job, `${name}.sqlite`));
    const cache = this.#states.get(name) ?? lasting() ?? openStateCache(files.newPath("sqlite"));
    assert(cache, "no other process has a new file open");
    this.#states.set(name, cache);
    return cache;
  }

  /** Call it once a refresh has published, with the token that it published. */
  commitProcessCaches(token: string): void {
    for (const cache of this.#states.values()) cache.commit(token);
  }

  rollBackProcessCaches(): void {
    for (const cache of this.#states.values()) cache.rollback();
  }

  close(): void {
    for (const cache of this.#states.values()) cache.close();
    this.#states.clear();
  }
}
