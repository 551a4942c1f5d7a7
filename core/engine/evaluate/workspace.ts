import { join } from "node:path";
import { assert } from "../../errors.ts";
import type { ProcessStep, Step } from "../../plan/step.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import type { Runtime } from "../../runtime.ts";
import { ident } from "../../sql/text.ts";
import { Held } from "./held.ts";

/** What one job keeps between refreshes. All of it is a cache, and one refresh uses it at a time. */
export class Workspace {
  readonly #runtime: Runtime;
  readonly #job: string | undefined;
  readonly #id: string;
  readonly #held = new Map<string, Held>();
  readonly #states = new Map<string, StateCache>();

  /** With a job's name, its state caches outlast the process. */
  constructor(runtime: Runtime, job?: string) {
    this.#runtime = runtime;
    this.#job = job;
    this.#id = runtime.host.newId();
  }

  /** `path` is the way to a step from the top of the plan, since one step may be read in two places. */
  held(path: string, source: Step): Held {
    const held = this.#held.get(path) ?? new Held(ident(`_held ${this.#id} ${path}`), source);
    this.#held.set(path, held);
    return held;
  }

  state({ name }: ProcessStep): StateCache {
    const { directory, files, openStateCache } = this.#runtime;
    const lasting = (): StateCache | undefined =>
      this.#job === undefined
        ? undefined
        : openStateCache(join(directory, "cache", "state", this.#job, `${name}.sqlite`));
    const cache = this.#states.get(name) ?? lasting() ?? openStateCache(files.newPath("sqlite"));
    assert(cache, "no other process has a new file open");
    this.#states.set(name, cache);
    return cache;
  }

  /** Call with the token that was published, or with none if the refresh failed. */
  settle(token: string | undefined): void {
    for (const cache of this.#states.values()) {
      if (token === undefined) cache.rollback();
      else cache.commit(token);
    }
  }

  close(): void {
    for (const cache of this.#states.values()) cache.close();
    this.#states.clear();
  }
}
