import { jobLease } from "../catalog/leases.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { coverageOf } from "../catalog/streams.ts";
import { Workspace } from "../engine/evaluate/workspace.ts";
import { includes, jobIn } from "../engine/refresh/slices.ts";
import { followJob } from "../engine/run/follow-job.ts";
import type { Owner, Ownership } from "../engine/run/owner.ts";
import { differs, entriesOf, nextChange, persist, pollMs, repeat, together } from "../engine/run/persist.ts";
import { ContinuumError, messageOf } from "../errors.ts";
import { Gate } from "../gate.ts";
import { limits } from "../limits.ts";
import type { JobSpec } from "../plan/job.ts";
import { streamsOf } from "../plan/step.ts";
import type { ViewSnapshot } from "../reports/reports.ts";
import type { Runtime } from "../runtime.ts";
import { Task } from "../task.ts";
import { saveView } from "./view-entries.ts";
import { ViewRows } from "./view-rows.ts";

/** A snapshot, and the same as JSON, which is made once for all who want it. */
export interface Published {
  readonly snapshot: ViewSnapshot;
  readonly text: string;
}

/** One view in memory. Of the processes that have it there, one refreshes it, and the rest read its results. */
export class LiveView {
  readonly job: JobSpec;
  /** Resolves when it has been saved and has let go of its memory. */
  readonly ended: Promise<void>;
  askedAt: number;
  readonly #runtime: Runtime;
  readonly #id: string;
  readonly #rows: ViewRows;
  readonly #loading = new Gate(1);
  readonly #stop = new AbortController();
  readonly #listeners = new Set<() => void>();
  #followers = 0;
  #latest: (Published & { readonly isNews: (snapshot: Snapshot) => boolean }) | undefined;

  constructor(runtime: Runtime, owner: Owner, id: string, job: JobSpec) {
    [this.#runtime, this.#id, this.job, this.askedAt] = [runtime, id, job, runtime.clock.now()];
    this.#rows = new ViewRows(job);
    const lease = jobLease(job);
    this.ended = together(this.#stop.signal, [
      (stop) => owner.own(lease, stop, (held) => this.#refresh(held)),
      (stop) => repeat(runtime, `publishing view ${id}`, stop, () => this.#publish(stop)),
    ]).catch((error: unknown) => this.#stop.abort(error));
    this.#stop.signal.addEventListener("abort", () => this.#notify());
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

  /** It includes all that had been read when it was asked for, unless that takes too long; then it says `stale`. */
  async current(signal?: AbortSignal): Promise<Published> {
    const runtime = this.#runtime;
    const stop = signal ? AbortSignal.any([signal, this.#stop.signal]) : this.#stop.signal;
    this.#followers++;
    try {
      let snapshot = await runtime.catalog.snapshot();
      const target = coverageOf(snapshot, streamsOf(this.job.plan));
      const hasCaughtUp = (seen: Snapshot): boolean =>
        jobIn(seen, this.job).slices.every(({ coverage }) => coverage && includes(seen, coverage, target));
      const deadline = runtime.clock.now() + limits.viewWaitMsMax;
      while (!hasCaughtUp(snapshot) && !stop.aborted && runtime.clock.now() < deadline && !this.#failure()) {
        await nextChange(runtime, differs(entriesOf(this.job), snapshot), limits.viewEveryMs, stop);
        snapshot = await runtime.catalog.snapshot();
      }
      stop.throwIfAborted();
      const failure = hasCaughtUp(snapshot) ? undefined : this.#failure();
      if (failure) throw failure;
      return await persist(runtime, `reading view ${this.#id}`, stop, () => this.#load());
    } finally {
      this.#followers--;
      this.askedAt = runtime.clock.now();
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
      for (yield given; !signal?.aborted; ) {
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
      this.askedAt = this.#runtime.clock.now();
    }
  }

  #failure(): ContinuumError | undefined {
    const failure = this.#runtime.activity.failing.get(`refreshing "${this.job.name}"`);
    const problem = `View ${this.#id} can't be refreshed. ${failure?.problem}`;
    return failure && new ContinuumError("unavailable", { problem, remedy: "It is being tried again." });
  }

  async #refresh(ownership: Ownership): Promise<void> {
    const runtime = this.#runtime;
    const saved = (await runtime.catalog.snapshot()).get("view", this.#id)?.saved;
    const workspace = new Workspace(runtime, this.job.name, saved);
    const save = async (task: Task): Promise<void> => {
      const rows = await workspace.save(task).finally(() => workspace.drop(task.sql));
      if (rows.length === 0) return;
      await runtime.catalog.commit((draft) => {
        ownership.guard(draft);
        saveView(draft, this.#id, rows);
      });
    };
    try {
      await followJob(runtime, this.job, workspace, ownership);
    } finally {
      // Its results are safe either way. Without this it only takes longer to resume.
      await Task.run(runtime, undefined, save).catch((error: unknown) =>
        runtime.logger.warn({ view: this.#id }, `View ${this.#id} was not saved. ${messageOf(error)}`),
      );
    }
  }

  /** Only new results are sent at once. A change of status alone waits, since most last only until the next refresh. */
  async #publish(stop: AbortSignal): Promise<void> {
    const runtime = this.#runtime;
    const snapshot = await runtime.catalog.snapshot();
    if (this.#listeners.size > 0) await this.#load();
    const isNews = differs((seen) => [seen.get("job", this.job.name)], snapshot);
    await nextChange(runtime, isNews, pollMs(runtime, snapshot, [jobLease(this.job)], limits.viewEveryMs), stop);
  }

  #load(): Promise<Published> {
    return this.#loading.run(async () => {
      const snapshot = await this.#runtime.catalog.snapshot();
      if (this.#latest && !this.#latest.isNews(snapshot)) return this.#latest;
      const published = await this.#rows.at(this.#runtime, snapshot, this.#stop.signal);
      this.#latest = { ...published, isNews: differs(entriesOf(this.job), snapshot) };
      this.#notify();
      return published;
    });
  }

  #notify(): void {
    for (const listener of this.#listeners) listener();
  }
}
