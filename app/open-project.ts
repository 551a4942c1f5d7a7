import { setMaxListeners } from "node:events";
import { Workspace } from "../core/engine/evaluate/workspace.ts";
import { persist } from "../core/engine/run/persist.ts";
import type { Project } from "../core/engine/run/run.ts";
import { invalid, NotFoundError } from "../core/errors.ts";
import { Feed } from "../core/feed/feed.ts";
import type { Fleet } from "../core/fleet/fleet.ts";
import type { JobSpec } from "../core/plan/job.ts";
import type { StreamSpec } from "../core/plan/stream-spec.ts";
import type { Runtime } from "../core/runtime.ts";
import { Task } from "../core/task.ts";
import { Views } from "../core/views/views.ts";
import type { Settings } from "./config.ts";
import type { Named } from "./continuum.ts";

/** What every operation on an open project shares: its names, and ending before it closes. */
export class OpenProject implements Project {
  readonly runtime: Runtime;
  readonly jobs: readonly JobSpec[];
  readonly streams: readonly StreamSpec[];
  readonly settings: Settings;
  readonly views: Views;
  readonly #feed: Feed;
  readonly #closeRuntime: () => Promise<void>;
  readonly #closing = new AbortController();
  readonly #working = new Set<Promise<unknown>>();
  readonly #workspaces = new Map<JobSpec, Workspace>();

  constructor(runtime: Runtime & { close(): Promise<void> }, settings: Settings) {
    const { jobs, streams } = settings;
    this.settings = settings;
    this.views = new Views(runtime, (name) => this.stream(name), settings.viewIdleMs);
    this.#feed = new Feed(streams);
    this.runtime = runtime;
    this.jobs = jobs;
    this.streams = streams;
    this.#closeRuntime = runtime.close;
    setMaxListeners(0, this.#closing.signal);
  }

  job(named: Named): JobSpec {
    return find(this.jobs, named, "job");
  }

  stream(named: Named): StreamSpec {
    return find(this.streams, named, "stream");
  }

  source(named: Named): JobSpec | StreamSpec {
    return find([...this.jobs, ...this.streams], named, "job or stream");
  }

  fleet(to: string): Fleet {
    if (this.runtime.fleet) return this.runtime.fleet;
    throw invalid(
      `The config has no executor, which it needs to ${to}.`,
      "Add executor: temporal({ address }), with a catalog and a store that workers share.",
    );
  }

  /** By default, of every stream. */
  feedOf(streams: readonly Named[] | undefined): Feed {
    return streams ? new Feed([...new Set(streams.map((named) => this.stream(named)))]) : this.#feed;
  }

  workspaceOf(job: JobSpec): Workspace {
    const workspace = this.#workspaces.get(job) ?? new Workspace(this.runtime, job.name);
    this.#workspaces.set(job, workspace);
    return workspace;
  }

  /** Work that `close` stops and waits for. */
  async work<T>(signal: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.#closing.signal.aborted) throw invalid("The project has been closed.", "Open it again.");
    const stop = signal ? AbortSignal.any([signal, this.#closing.signal]) : this.#closing.signal;
    const working = work(stop);
    this.#working.add(working);
    return working.finally(() => this.#working.delete(working));
  }

  /** The same, tried again after a lost race or a passing fault. */
  persist<T>(doing: string, signal: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return this.work(signal, (stop) => persist(this.runtime, doing, stop, () => work(stop)));
  }

  task<T>(doing: string, signal: AbortSignal | undefined, work: (task: Task) => Promise<T>): Promise<T> {
    return this.persist(doing, signal, (stop) => Task.run(this.runtime, stop, work));
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.views.close();
    await Promise.allSettled(this.#working);
    for (const workspace of this.#workspaces.values()) workspace.close();
    await this.#closeRuntime();
  }
}

function find<T extends { readonly name: string }>(all: readonly T[], named: Named, kind: string): T {
  const name = typeof named === "string" ? named : named?.name;
  const found = all.find((candidate) => candidate.name === name);
  if (found) return found;
  throw new NotFoundError(
    `The config has no ${kind} called "${name}".`,
    all.length > 0 ? `It has: ${all.map((candidate) => candidate.name).join(", ")}.` : "Add it there.",
  );
}
