import { limits } from "../base/limits.ts";
import type { Ranges } from "../base/time/ranges.ts";
import { intersect, union } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import { jobIn } from "../catalog/job/read.ts";
import type { Guard } from "../catalog/leases.ts";
import { isFenced, jobLease, liveLease, readerLease, streamLease } from "../catalog/leases.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { changedSince, waitForChange } from "../catalog/watch.ts";
import type { EntryKey } from "../catalog/watchers.ts";
import type { RefreshProgress, RefreshRequest } from "../engine/refresh/refresh.ts";
import { refresh } from "../engine/refresh/refresh.ts";
import { streamsOf, upstreamJobsOf } from "../operators/common/analysis/tree.ts";
import type { OperatorState } from "../operators/common/evaluation/operator-state.ts";
import { BacklogPause } from "./backlog-pause.ts";
import type { JobLoopContext } from "./follow-job.ts";
import { LevelSchedule, levelTimes } from "./freshness.ts";
import type { Ownership } from "./lease-holder.ts";
import { entriesOf, isOurs, pollMs } from "./polling.ts";
import type { LiveJobOptions } from "./tick/live-job.ts";
import { LiveJob } from "./tick/live-job.ts";

export interface FollowerOptions extends LiveJobOptions, Pick<RefreshRequest, "rowsMax" | "exchangeFor"> {
  /** Runs the quick part of each refresh. Views take turns at it, and check its cost first. */
  readonly aroundQuick?: (quick: () => Promise<RefreshProgress>) => Promise<RefreshProgress>;
}

/**
 * Decides between a job's two ways of keeping up. Ticks serve it whenever they can. Refreshes do the rest: they bring it to
 * where it can attach, and then work beside the ticks on whatever times those can't follow. Freshness levels decide only
 * when each range is published, and never what it gives.
 */
export class JobFollower {
  readonly live: LiveJob;
  readonly #context: JobLoopContext;
  readonly #job: JobSpec;
  readonly #operatorState: OperatorState;
  readonly #guard: Guard;
  readonly #options: FollowerOptions;
  readonly #inputLeases: readonly string[];
  readonly #watched: readonly EntryKey[];
  readonly #levels: readonly LevelSchedule[];
  /** The last request of a `run --once`, for results without delay, that has been served. */
  #servedRequest: number | undefined;
  #wasAttached = false;
  readonly #pause: BacklogPause;
  /** Whether bulk work is waiting for that pause to end. */
  #hasPutOff = false;

  constructor(
    context: JobLoopContext,
    job: JobSpec,
    operatorState: OperatorState,
    ownership: Ownership,
    options: FollowerOptions,
  ) {
    this.live = new LiveJob(context, job, operatorState, ownership, options);
    this.#context = context;
    this.#job = job;
    this.#operatorState = operatorState;
    this.#guard = ownership.guard;
    this.#options = options;
    this.#pause = new BacklogPause(job);
    this.#inputLeases = inputLeasesOf(job);
    // A job attaches only after a refresh, so one is also due when its input passes from one process to another.
    this.#watched = [...entriesOf(job), ...this.#inputLeases.map((name): EntryKey => ["lease", name])];
    this.#levels = job.levels.map((level) => new LevelSchedule(level, this.#watched));
  }

  /** Makes one refresh if one is due, or else waits for at most `waitMsMax` for that. */
  async refreshOrWait(signal: AbortSignal, waitMsMax = Infinity): Promise<void> {
    const { catalog, clock, host } = this.#context;
    const { live } = this;
    if (live.attachment?.behind.length === 0) return live.alarm.wait(clock, waitMsMax, signal);

    const snapshot = await catalog.snapshot();
    const now = clock.now();
    live.review();
    const { attachment } = live;
    if (attachment && isFenced(jobIn(snapshot, this.#job), host, now))
      return live.alarm.wait(clock, limits.backoffMsMin, signal);
    // The ticks may have been holding changes back for any of the levels.
    if (this.#wasAttached && !attachment) for (const level of this.#levels) level.noteBehind();
    this.#wasAttached = attachment !== undefined;

    const { wanted } = jobIn(snapshot, this.#job);
    const pauseMs = wanted === this.#servedRequest ? this.#pause.restMs(snapshot, now) : 0;
    if (this.#hasPutOff && pauseMs === 0) for (const level of this.#levels) level.noteBehind();
    this.#hasPutOff &&= pauseMs > 0;
    const waits = this.#levels.map((level) => level.waitMs(snapshot, now, attachment ? limits.backoffMsMin : 0));
    const isDue = waits.map((waitMs) => (wanted === this.#servedRequest ? waitMs <= 0 : waitMs < Infinity));
    if (!isDue.includes(true)) {
      const putOffMs = this.#hasPutOff ? Math.min(pauseMs, limits.backoffMsMin) : Infinity;
      return this.#wait(snapshot, Math.min(waitMsMax, putOffMs, ...waits), signal);
    }

    const scope = union(...levelTimes(snapshot, this.#job).filter((_, at) => isDue[at]));
    const isPaused = pauseMs > 0;
    const isAnyLeft = await (attachment
      ? this.#refreshBesideTicks(attachment, { scope, signal, quickOnly: isPaused })
      : this.#refreshAlone(scope, signal, isPaused));
    this.#hasPutOff ||= isPaused && isAnyLeft;
    const isBehind = isAnyLeft && !isPaused;
    for (const level of this.#levels.filter((_, at) => isDue[at])) level.noteRefreshed(snapshot, now, isBehind);
    this.#servedRequest = wanted;
    if (!attachment) await this.#attachIfAble();
  }

  async #attachIfAble(): Promise<void> {
    if (this.#mayAttach()) await this.live.attach(this.#levels.map(({ refreshedAt }) => refreshedAt));
    this.#wasAttached = this.live.attachment !== undefined;
  }

  #wait(snapshot: Snapshot, waitMs: number, signal: AbortSignal): Promise<void> {
    const { clock } = this.#context;
    const { alarm, attachment } = this.live;
    // Each tick changes the job's entry, and must not wake this loop.
    if (attachment) return alarm.wait(clock, Math.min(waitMs, limits.idlePollMs), signal);
    const { plan } = this.#job;
    const readers = [...streamsOf(plan).map(streamLease), ...upstreamJobsOf(plan).map(jobLease)];
    const oftenMs = Math.max(Math.min(...this.#levels.map(({ paceMs }) => paceMs)), limits.backoffMsMin);
    const lookMs = Math.min(waitMs, pollMs(this.#context, readers, oftenMs));
    return waitForChange(this.#context, changedSince(this.#watched, snapshot), lookMs, signal);
  }

  /** Says whether any work is left. New records are published before any bulk work begins, which then gets a turn. */
  async #refreshAlone(scope: Ranges, signal: AbortSignal, isPaused: boolean): Promise<boolean> {
    const { aroundQuick = (quick) => quick() } = this.#options;
    await this.live.settled();
    const { left } = await aroundQuick(() => this.#refresh({ scope, signal, quickOnly: true }));
    if (left === 0) return false;
    // If the newest results are now up to date, ticks can go on beside the rest.
    await this.#attachIfAble();
    if (this.live.attachment || isPaused) return true;
    await this.live.settled();
    return (await this.#refresh({ scope, signal })).left > 0;
  }

  async #refreshBesideTicks(
    attachment: NonNullable<LiveJob["attachment"]>,
    request: Pick<RefreshRequest, "scope" | "signal" | "quickOnly">,
  ): Promise<boolean> {
    attachment.hasTouchedBehind = false;
    const { done, left } = await this.#refresh({
      ...request,
      scope: intersect(request.scope, attachment.behind),
      bulkOnly: true,
    });
    // Those results are stale again already, and only the live operators can take in the last few records.
    if (done > 0 && left === 0 && attachment.hasTouchedBehind) this.live.detach();
    return left > 0;
  }

  async #refresh(
    request: Pick<RefreshRequest, "scope" | "signal" | "quickOnly" | "bulkOnly">,
  ): Promise<RefreshProgress> {
    const { rowsMax, exchangeFor } = this.#options;
    const { clock } = this.#context;
    const began = clock.now();
    const progress = await refresh(this.#context, this.#job, this.#operatorState, {
      ...request,
      rowsMax,
      exchangeFor,
      guard: this.#guard,
    });
    this.#pause.noteRefreshed(progress, began, clock.now());
    return progress;
  }

  /** Ticks need all of the job's input to be read or made by this process, and all of its operators to be here. */
  #mayAttach(): boolean {
    const { catalog, clock, host } = this.#context;
    if (this.live.attachment || this.#options.exchangeFor) return false;
    return this.#inputLeases.every((name) => {
      const lease = liveLease(catalog.latest, name, host, clock.now());
      return !lease || isOurs(host, lease);
    });
  }
}

/** The leases of whoever reads a job's streams, or runs the jobs that it reads. */
function inputLeasesOf({ plan }: JobSpec): string[] {
  const readers = streamsOf(plan).flatMap((stream) =>
    Array.from({ length: limits.readersMax }, (_, at) => readerLease(stream, at)),
  );
  return [...readers, ...upstreamJobsOf(plan).map(jobLease)];
}
