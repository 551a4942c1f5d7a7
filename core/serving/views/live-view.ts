import { Mutex } from "async-mutex";
import { taskGroup } from "../../base/concurrency.ts";
import { ContinuumError } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { supervise, withRetries } from "../../base/supervise.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { jobLease } from "../../catalog/leases.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { coverageIncludes, coverageOf } from "../../catalog/stream/coverage.ts";
import { changedSince, waitForChange } from "../../catalog/watch.ts";
import { streamsOf } from "../../operators/common/analysis/tree.ts";
import type { LeaseHolder } from "../../scheduler/lease-holder.ts";
import { entriesOf, pollMs } from "../../scheduler/polling.ts";
import type { ViewSnapshot } from "../reports/reports.ts";
import { BudgetWatch } from "./budget-watch.ts";
import { followView } from "./follow-view.ts";
import { ViewRows } from "./view-rows.ts";
import type { ViewUploads } from "./view-uploads.ts";
import type { ViewContext } from "./views.ts";

/** A snapshot, and the same as JSON, which is made once for all who want it. */
export interface Published {
  readonly snapshot: ViewSnapshot;
  readonly text: string;
}

/** One view in memory. Of the processes that have it there, one refreshes it, and the rest read its results. */
export class LiveView {
  readonly job: JobSpec;
  /** Resolves when the view has stopped, saved its operator state and freed its memory. */
  readonly ended: Promise<void>;
  /** When a client last used it. */
  askedAt: number;
  readonly #context: ViewContext;
  readonly #id: string;
  readonly #rows: ViewRows;
  readonly #watch: BudgetWatch;
  readonly #loading = new Mutex();
  readonly #stop = new AbortController();
  readonly #listeners = new Set<() => void>();
  #followers = 0;
  #latest: (Published & { readonly hasChanged: (snapshot: Snapshot) => boolean }) | undefined;

  constructor(context: ViewContext, leases: LeaseHolder, uploads: ViewUploads, id: string, job: JobSpec) {
    this.#context = { ...context, tasks: context.tasks.with({ store: uploads.storeFor(this.#stop.signal) }) };
    this.#id = id;
    this.job = job;
    this.askedAt = context.clock.now();
    this.#rows = new ViewRows(job);
    this.#watch = new BudgetWatch(context, id, this.#stop);
    const lease = jobLease(job);
    this.ended = taskGroup(this.#stop.signal, [
      (stop) => leases.own(lease, stop, (ownership) => followView(this.#context, id, job, ownership, this.#watch)),
      (stop) => supervise(context, `publishing view ${id}`, stop, () => this.#updateListeners(stop)),
    ])
      .then(() => this.#watch.record())
      .catch((error: unknown) => this.#stop.abort(error));
    this.#stop.signal.addEventListener("abort", () => this.#wakeListeners());
  }

  get isFollowed(): boolean {
    return this.#followers > 0;
  }

  get hasStopped(): boolean {
    return this.#stop.signal.aborted;
  }

  stop(): Promise<void> {
    const problem = `View ${this.#id} has been dropped from memory.`;
    this.#stop.abort(new ContinuumError("unavailable", { problem, remedy: "Ask for it again." }));
    return this.ended;
  }

  /** Waits until the rows include all that had been read at the call. If that takes too long, they come as `stale`. */
  async current(signal?: AbortSignal): Promise<Published> {
    const context = this.#context;
    const stop = signal ? AbortSignal.any([signal, this.#stop.signal]) : this.#stop.signal;
    this.#followers++;
    try {
      let snapshot = await context.catalog.snapshot();
      const target = coverageOf(snapshot, streamsOf(this.job.plan));
      const hasCaughtUp = (seen: Snapshot): boolean =>
        jobIn(seen, this.job).slices.every(({ coverage }) => coverage && coverageIncludes(seen, coverage, target));
      const deadline = context.clock.now() + limits.viewWaitMsMax;
      while (!hasCaughtUp(snapshot) && !stop.aborted && context.clock.now() < deadline && !this.#failure()) {
        await waitForChange(context, changedSince(entriesOf(this.job), snapshot), limits.viewEveryMs, stop);
        snapshot = await context.catalog.snapshot();
      }
      stop.throwIfAborted();
      const failure = hasCaughtUp(snapshot) ? undefined : this.#failure();
      if (failure) throw failure;
      return await withRetries(context, `reading view ${this.#id}`, stop, () => this.#load());
    } finally {
      this.#followers--;
      this.askedAt = context.clock.now();
    }
  }

  /** The snapshot now, and then each one that differs. A reader that is slow skips to the latest. */
  async *updates(signal?: AbortSignal): AsyncGenerator<Published> {
    let wake = (): void => {};
    const listener = (): void => wake();
    this.#followers++;
    this.#listeners.add(listener);
    signal?.addEventListener("abort", listener);
    try {
      let given = await this.current(signal);
      yield given;
      while (!signal?.aborted) {
        this.#stop.signal.throwIfAborted();
        if (this.#latest && this.#latest.text !== given.text) {
          given = this.#latest;
          yield given;
        } else {
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
        }
      }
    } finally {
      signal?.removeEventListener("abort", listener);
      this.#listeners.delete(listener);
      this.#followers--;
      this.askedAt = this.#context.clock.now();
    }
  }

  #failure(): ContinuumError | undefined {
    const failure = this.#context.activity.failing.get(`refreshing "${this.job.name}"`);
    const problem = `View ${this.#id} can't be refreshed. ${failure?.problem}`;
    return failure && new ContinuumError("unavailable", { problem, remedy: "It is being tried again." });
  }

  /**
   * Loads the rows for any listeners, and waits for the next results. A change of status alone doesn't end the wait
   * early, since most such changes last only until the next refresh.
   */
  async #updateListeners(stop: AbortSignal): Promise<void> {
    const context = this.#context;
    const snapshot = await context.catalog.snapshot();
    this.#watch.check(snapshot);
    if (this.#listeners.size > 0) await this.#load();
    const hasChanged = changedSince((seen) => [seen.get("job", this.job.name), seen.get("view", this.#id)], snapshot);
    await waitForChange(context, hasChanged, pollMs(context, snapshot, [jobLease(this.job)], limits.viewEveryMs), stop);
  }

  #load(): Promise<Published> {
    return this.#loading.runExclusive(async () => {
      const snapshot = await this.#context.catalog.snapshot();
      this.#watch.check(snapshot);
      if (this.#latest && !this.#latest.hasChanged(snapshot)) return this.#latest;
      const published = await this.#watch.run(() => this.#rows.at(this.#context.tasks, snapshot, this.#stop.signal));
      this.#latest = { ...published, hasChanged: changedSince(entriesOf(this.job), snapshot) };
      this.#wakeListeners();
      return published;
    });
  }

  #wakeListeners(): void {
    for (const listener of this.#listeners) listener();
  }
}
