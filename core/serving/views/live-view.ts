import { Alarm } from "../../base/alarm.ts";
import { taskGroup } from "../../base/concurrency.ts";
import { ContinuumError } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { supervise, withRetries } from "../../base/supervise.ts";
import { Timer } from "../../base/timer.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { jobLease } from "../../catalog/leases.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { coverageIncludes, coverageOf } from "../../catalog/stream/coverage.ts";
import { changedSince, waitForChange } from "../../catalog/watch.ts";
import { sourcesOf } from "../../operators/common/analysis/tree.ts";
import { restMs } from "../../scheduler/freshness.ts";
import type { LeaseHolder, Ownership } from "../../scheduler/lease-holder.ts";
import { entriesOf, pollMs } from "../../scheduler/polling.ts";
import type { LiveJob } from "../../scheduler/tick/live-job.ts";
import { BudgetWatch } from "./budget-watch.ts";
import { FloorSearch } from "./floor-search.ts";
import { followView } from "./follow-view.ts";
import type { Published } from "./published.ts";
import type { RefreshTurns } from "./refresh-turns.ts";
import { ViewCopy } from "./view-copy.ts";
import { isAboveFloor } from "./view-floor.ts";
import { hasStoredFiles, limitStorage } from "./view-storage.ts";
import type { ViewUploads } from "./view-uploads.ts";
import type { ViewContext } from "./views.ts";

/** What all of a process's views share. */
export interface SharedByViews {
  readonly leases: LeaseHolder;
  readonly uploads: ViewUploads;
  readonly turns: RefreshTurns;
}

/** A snapshot takes longer to make the more rows it has, so clients are woken at most once in a millisecond for this many. */
const rowsPerMs = 250;

/** One view in memory. Of the processes that have it there, one keeps it up to date, and the rest read its results. */
export class LiveView {
  readonly job: JobSpec;
  /** Resolves when the view has stopped, saved its operator state and freed its memory. */
  readonly ended: Promise<void>;
  /** When a client last used it. */
  askedAt: number;
  readonly #context: ViewContext;
  readonly #id: string;
  readonly #copy: ViewCopy;
  readonly #watch: BudgetWatch;
  readonly #floors: FloorSearch;
  readonly #stop = new AbortController();
  /** Wakes the loop that loads the rows. */
  readonly #alarm = new Alarm();
  readonly #listeners = new Set<() => void>();
  readonly #waking: Timer;
  #wokenAt = -Infinity;
  #shownRows = 0;
  #followers = 0;

  constructor(context: ViewContext, { leases, uploads, turns }: SharedByViews, id: string, job: JobSpec) {
    const { catalog, clock } = context;
    this.#context = { ...context, tasks: context.tasks.with({ store: uploads.storeFor(this.#stop.signal) }) };
    this.#id = id;
    this.job = job;
    this.askedAt = clock.now();
    const copy = new ViewCopy(this.#context, job, () => this.#onChange());
    this.#copy = copy;
    this.#watch = new BudgetWatch(context, id, this.#stop);
    this.#waking = new Timer(clock, () => this.#wakeListeners());
    const lease = jobLease(job);
    this.#floors = new FloorSearch(this.#context, job, (floor) => copy.addFloor(floor));

    const onLive = (live: LiveJob | undefined): void => {
      copy.live = live;
      this.#alarm.ring();
    };
    const followed = { id, job, turns, onLive, watch: this.#watch, listener: copy };
    const unwatch = catalog.watch([...entriesOf(job), ["view", id]], (snapshot) => this.#onCommit(snapshot));
    const follow = ({ guard, signal }: Ownership): Promise<void> =>
      context.cleaner.interruptible(signal, (stop) => followView(this.#context, followed, { guard, signal: stop }));
    this.ended = taskGroup(this.#stop.signal, [
      (stop) => leases.own(lease, stop, follow),
      (stop) => supervise(context, `publishing view ${id}`, stop, () => this.#loadForListeners(stop)),
    ])
      .then(() => this.#watch.record())
      .catch((error: unknown) => this.#stop.abort(error))
      .finally(unwatch)
      .finally(this.#floors.close);
    this.#stop.signal.addEventListener("abort", () => this.#wakeListeners());
  }

  get isFollowed(): boolean {
    return this.#followers > 0;
  }

  get hasStopped(): boolean {
    return this.#stop.signal.aborted;
  }

  stop(): Promise<void> {
    return this.#end(`View ${this.#id} has been dropped from memory.`, "Ask for it again.");
  }

  stopWithProject(): Promise<void> {
    return this.#end(
      `View ${this.#id} has ended, since its project was closed.`,
      "Ask for it again once the project is open.",
    );
  }

  #end(problem: string, remedy: string): Promise<void> {
    this.#stop.abort(new ContinuumError("unavailable", { problem, remedy }));
    return this.ended;
  }

  /** Waits until the rows include all that had been read at the call. If that takes too long, they come as `stale`. */
  async current(signal?: AbortSignal): Promise<Published> {
    const context = this.#context;
    const stop = signal ? AbortSignal.any([signal, this.#stop.signal]) : this.#stop.signal;
    this.#followers++;
    try {
      const deadline = context.clock.now() + limits.viewWaitMsMax;
      for (;;) {
        const isNoStepBack = await this.#catchUp(stop, deadline);
        // Views that are asked for in quick succession could otherwise store a great deal between two periodic checks.
        if (hasStoredFiles(context.catalog.latest, this.#id))
          await withRetries(context, "sizing views", stop, () => limitStorage(context.catalog, context.budget));
        this.#watch.check(context.catalog.latest);
        const isLoaded = await withRetries(context, `reading view ${this.#id}`, stop, () => this.#load(true));
        const { published } = this.#copy;
        if (published && isNoStepBack && isLoaded) return published;
        if (published && context.clock.now() >= deadline) return published.asStale();
      }
    } finally {
      this.#followers--;
      this.askedAt = context.clock.now();
    }
  }

  /** The snapshot now, and then each one that differs. A reader that is slow skips to the latest. */
  async *updates(signal?: AbortSignal): AsyncGenerator<Published> {
    const news = new Alarm();
    this.#followers++;
    this.#listeners.add(news.ring);
    signal?.addEventListener("abort", news.ring);
    try {
      let given = await this.current(signal);
      // A change or the view's end may have come while that was on its way here. No other wake-up is worth keeping.
      if (this.#copy.published === given && !this.hasStopped) news.reset();
      this.#alarm.ring();
      yield given;
      while (!signal?.aborted) {
        await news.waitBeside(undefined);
        if (signal?.aborted) return;
        this.#stop.signal.throwIfAborted();
        const latest = this.#copy.published ?? given;
        this.#shownRows = latest.rowCount;
        if (latest.text === given.text) continue;
        given = latest;
        yield given;
      }
    } finally {
      signal?.removeEventListener("abort", news.ring);
      this.#listeners.delete(news.ring);
      this.#followers--;
      this.askedAt = this.#context.clock.now();
    }
  }

  /** Says whether the published rows are now as new as any that a client can have been shown. */
  async #catchUp(stop: AbortSignal, deadline: number): Promise<boolean> {
    const context = this.#context;
    let snapshot = await context.catalog.snapshot();
    const target = coverageOf(snapshot, sourcesOf(this.job.plan));
    const floor = await this.#floors.find(stop, deadline);
    const isNoStepBack = (seen: Snapshot): boolean =>
      floor !== undefined && isAboveFloor(seen, this.job, floor) && this.#copy.mayShow(seen);
    const hasCaughtUp = (seen: Snapshot): boolean =>
      jobIn(seen, this.job).slices.every(({ coverage }) => coverage && coverageIncludes(seen, coverage, target)) &&
      isNoStepBack(seen);
    while (!hasCaughtUp(snapshot) && !stop.aborted && context.clock.now() < deadline && !this.#failure()) {
      await waitForChange(context, changedSince(entriesOf(this.job), snapshot), limits.viewEveryMs, stop);
      snapshot = await context.catalog.snapshot();
    }
    stop.throwIfAborted();
    const failure = hasCaughtUp(snapshot) ? undefined : this.#failure();
    if (failure) throw failure;
    return isNoStepBack(snapshot);
  }

  #failure(): ContinuumError | undefined {
    const failure = this.#context.activity.failing.get(`refreshing "${this.job.name}"`);
    const problem = `View ${this.#id} can't be refreshed. ${failure?.problem}`;
    return failure && new ContinuumError("unavailable", { problem, remedy: "It is being tried again." });
  }

  /** A change of status alone is sent only after a while, since most last only until the next refresh. */
  #onCommit(snapshot: Snapshot): void {
    // Its request may name a value that has been erased, and a refresh would store that again.
    if (!snapshot.get("view", this.#id)) void this.stop();
    this.#copy.onCommit(snapshot);
    if (!this.#copy.isInSync || snapshot.get("view", this.#id)?.refusal) this.#alarm.ring();
    else if (this.#context.ticker.hasMade(snapshot)) this.#onChange();
    else if (this.#listeners.size > 0) this.#waking.setWithin(limits.idlePollMs);
  }

  #onChange(): void {
    if (this.#listeners.size === 0) return;
    if (!this.#copy.isInSync) this.#alarm.ring();
    const waitMs = restMs(this.#wokenAt, Math.floor(this.#shownRows / rowsPerMs), this.#context.clock.now());
    if (waitMs > 0) this.#waking.setWithin(waitMs);
    else this.#wakeListeners();
  }

  async #loadForListeners(stop: AbortSignal): Promise<void> {
    const context = this.#context;
    this.#watch.check(context.catalog.latest);
    // A new listener loads the first rows itself, once it has waited for them to catch up.
    if (this.#listeners.size > 0 && this.#copy.published) await this.#load(false);
    const lookMs = this.#copy.live ? Infinity : pollMs(context, [jobLease(this.job)], limits.viewEveryMs);
    await this.#alarm.wait(context.clock, lookMs, stop);
    if (lookMs < Infinity && !stop.aborted) await context.catalog.snapshot();
  }

  #load(evenIfBehind: boolean): Promise<boolean> {
    return this.#watch.run(() => this.#copy.load(this.#stop.signal, evenIfBehind));
  }

  #wakeListeners(): void {
    this.#waking.cancel();
    this.#wokenAt = this.#context.clock.now();
    for (const listener of this.#listeners) listener();
  }
}
