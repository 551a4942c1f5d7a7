import { setMaxListeners } from "node:events";
import { Semaphore } from "async-mutex";
import { invalid, NotFoundError } from "../core/base/errors.ts";
import { withRetries } from "../core/base/supervise.ts";
import type { JobSpec } from "../core/builder/job.ts";
import type { Fleet } from "../core/cluster/fleet.ts";
import { OperatorState } from "../core/operators/common/evaluation/operator-state.ts";
import type { StreamSpec } from "../core/plan/stream-spec.ts";
import type { Project } from "../core/scheduler/run.ts";
import type { Budgeted } from "../core/serving/budget/within-budget.ts";
import { withinBudget } from "../core/serving/budget/within-budget.ts";
import { Feed } from "../core/serving/feed/feed.ts";
import { Views } from "../core/serving/views/views.ts";
import type { StorageTask } from "../core/storage/tasks/task.ts";
import type { Settings } from "./config.ts";
import type { Named } from "./continuum.ts";
import type { OpenRuntime } from "./open-runtime.ts";
import type { Runtime } from "./runtime.ts";
import { Sandboxes } from "./sandboxes.ts";

/** Pages of the global log that are made at once. Each may hold a page's bytes, and thousands of readers may wake together. */
const feedReadsAtOnce = 4;

/** What a project has once, and shares with each request that it serves. */
class Shared {
  readonly forViews: Runtime & Budgeted;
  readonly forRequests: Runtime & Budgeted;
  readonly views: Views;
  readonly feed: Feed;
  readonly sandboxes: Sandboxes;
  readonly feedReads = new Semaphore(feedReadsAtOnce);
  readonly closing = new AbortController();
  readonly working = new Set<Promise<unknown>>();
  readonly operatorStates = new Map<JobSpec, OperatorState>();

  constructor(runtime: OpenRuntime, settings: Settings) {
    this.forViews = { ...runtime, ...withinBudget(runtime, settings.viewBudget) };
    this.forRequests = { ...runtime, ...withinBudget(runtime, settings.requestBudget) };
    this.views = new Views(this.forViews, (name) => find(settings.streams, name, "stream"), settings.viewIdleMs);
    this.feed = new Feed(settings.streams);
    this.sandboxes = new Sandboxes(runtime);
    setMaxListeners(0, this.closing.signal);
    runtime.cleaner.beforeCleaning(() => this.closeOperatorStates());
  }

  closeOperatorStates(): void {
    for (const operatorState of this.operatorStates.values()) operatorState.close();
  }
}

/** What every operation uses. It finds jobs and streams by name, and tracks work so that `close` can stop it. */
export class OpenProject implements Project {
  readonly runtime: Runtime;
  readonly jobs: readonly JobSpec[];
  readonly streams: readonly StreamSpec[];
  readonly settings: Settings;
  readonly iceberg: Settings["iceberg"];
  readonly views: Views;
  readonly feedReads: Semaphore;
  readonly sandboxes: Sandboxes;
  /** Set by the test harness, so that its runs take new records through the ticks, as a live run does. */
  ticksFirst = false;
  readonly #opened: OpenRuntime;
  readonly #shared: Shared;
  /** Any of these stops its work. */
  readonly #stops: readonly AbortSignal[];

  constructor(runtime: OpenRuntime, settings: Settings, request?: { shared: Shared; signal: AbortSignal }) {
    const shared = request?.shared ?? new Shared(runtime, settings);
    this.settings = settings;
    this.views = shared.views;
    this.feedReads = shared.feedReads;
    this.sandboxes = shared.sandboxes;
    this.runtime = request ? shared.forRequests : runtime;
    this.jobs = settings.jobs;
    this.streams = settings.streams;
    this.iceberg = settings.iceberg;
    this.#opened = runtime;
    this.#shared = shared;
    this.#stops = request ? [shared.closing.signal, request.signal] : [shared.closing.signal];
  }

  /** The same project for one request: its tasks stay within the budget of requests, and stop when `signal` aborts. */
  forRequest(signal: AbortSignal): OpenProject {
    return new OpenProject(this.#opened, this.settings, { shared: this.#shared, signal });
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

  /** The fleet, or an error if there is none. `to` ends that error's sentence, as in "be a worker". */
  fleet(to: string): Fleet {
    if (this.runtime.fleet) return this.runtime.fleet;
    throw invalid(
      `The config has no executor, which it needs to ${to}.`,
      "Add executor: temporal({ address }), with a catalog and a store that workers share.",
    );
  }

  /** By default, of every stream. */
  feedOf(streams: readonly Named[] | undefined): Feed {
    return streams ? new Feed([...new Set(streams.map((named) => this.stream(named)))]) : this.#shared.feed;
  }

  operatorStateOf(job: JobSpec): OperatorState {
    const operatorState = this.#shared.operatorStates.get(job) ?? new OperatorState(this.runtime, job.name);
    this.#shared.operatorStates.set(job, operatorState);
    return operatorState;
  }

  /** Work that `close` stops and waits for. */
  async work<T>(signal: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.#shared.closing.signal.aborted) throw invalid("The project has been closed.", "Open it again.");
    const stops = signal ? [signal, ...this.#stops] : [...this.#stops];
    const stop = stops.length > 1 ? AbortSignal.any(stops) : this.#shared.closing.signal;
    const working = work(stop);
    this.#shared.working.add(working);
    return working.finally(() => this.#shared.working.delete(working));
  }

  /** The same, tried again after a lost race or a passing fault. */
  withRetries<T>(
    doing: string,
    signal: AbortSignal | undefined,
    work: (signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    return this.work(signal, (stop) => withRetries(this.runtime, doing, stop, () => work(stop)));
  }

  task<T>(doing: string, signal: AbortSignal | undefined, work: (task: StorageTask) => Promise<T>): Promise<T> {
    return this.withRetries(doing, signal, (stop) => this.runtime.tasks.run(stop, work));
  }

  async close(): Promise<void> {
    this.#shared.closing.abort();
    await this.views.close();
    await Promise.allSettled(this.#shared.working);
    this.#shared.closeOperatorStates();
    await this.#shared.forViews.database.close();
    await this.#shared.forRequests.database.close();
    await this.#opened.close();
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
