import { Alarm } from "../../base/alarm.ts";
import { ContinuumError, messageOf } from "../../base/errors.ts";
import type { SignedRow } from "../../base/live/values.ts";
import type { Logger } from "../../base/logger.ts";
import { Timer } from "../../base/timer.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Draft, Snapshot } from "../../catalog/snapshot.ts";
import { isForBulk } from "../../engine/compute/compute-changes.ts";
import type { RefreshContext } from "../../engine/refresh/refresh.ts";
import { currentCoverage, horizonsOf } from "../../engine/status.ts";
import { allUpstreamJobsOf, sourcesOf, streamsOf, upstreamJobsOf } from "../../operators/common/analysis/tree.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import type { Ownership } from "../lease-holder.ts";
import { horizonEntriesOf, sourceEntriesOf } from "../polling.ts";
import type { ChangeListener } from "./attachment.ts";
import { Attachment } from "./attachment.ts";
import { coverageOfTick, coverageToTickFrom } from "./followed-times.ts";
import { LevelPacing } from "./level-pacing.ts";
import type { Mail } from "./mailbox.ts";
import { Mailbox, type SourceChanges } from "./mailbox.ts";
import { Pusher } from "./pusher.ts";
import { readyToTick } from "./ready-to-tick.ts";
import { type Publisher, ResultFeed } from "./result-feed.ts";
import type { Subscriber, Ticker, TickWriter } from "./ticker.ts";
import { type UpstreamListener, UpstreamRun } from "./upstream-run.ts";

/** What a job uses to take part in ticks. */
export interface LiveJobContext extends RefreshContext {
  readonly logger: Logger;
  readonly ticker: Ticker;
}

export interface LiveJobOptions {
  /** A view's clients hear of its changes at once, so nothing waits for its commits. */
  readonly listener?: ChangeListener | undefined;
}

/**
 * A job's part in the ticks. While it is attached, it pushes each arrival through its operators, and publishes the changes
 * in the commit that lists those records. It detaches whenever anything unusual happens, and refreshes then bring it up to
 * date from the catalog, which also reports any error. Arrivals wait in its mailbox meanwhile, so that it can go on from
 * wherever a refresh leaves it.
 */
export class LiveJob implements Subscriber, Publisher, UpstreamListener {
  readonly name: string;
  readonly streams: readonly string[];
  readonly depth: number;
  /** Rings when there may be work for a refresh. */
  readonly alarm = new Alarm();
  readonly #context: LiveJobContext;
  readonly #job: JobSpec;
  readonly #operatorState: OperatorState;
  readonly #ownership: Ownership;
  readonly #listener: ChangeListener | undefined;
  readonly #mailbox = new Mailbox();
  readonly #feed: ResultFeed;
  readonly #upstream: UpstreamRun;
  readonly #leave: readonly (() => void)[];
  readonly #timer: Timer;
  readonly #goOn = (): void => this.#proceed();
  #attachment: Attachment | undefined;
  /** Ends when no push is under way, and the last attachment has let go of the operators. */
  #settled: Promise<void> = Promise.resolve();
  #isBusy = false;
  /** A tick's commit is under way, with this token for the `process` steps' calls. */
  #committing: { readonly token: string | undefined } | undefined;
  /** The revision at which a tick last failed to commit. Its changes may be why, so the next must go by a refresh. */
  #failedAt: number | undefined;
  /** The stamp of the tick whose commit is under way. The operators may reach its mark before it has been committed. */
  #tickStamp: number | undefined;
  #wasBehind = false;
  #pushMs = 0;

  constructor(
    context: LiveJobContext,
    job: JobSpec,
    operatorState: OperatorState,
    ownership: Ownership,
    { listener }: LiveJobOptions = {},
  ) {
    const { catalog, ticker, clock } = context;
    this.name = job.name;
    this.streams = streamsOf(job.plan).map(({ name }) => name);
    this.#context = context;
    this.#job = job;
    this.#operatorState = operatorState;
    this.#ownership = ownership;
    this.#listener = listener;
    this.#timer = new Timer(clock, this.#goOn);
    this.depth = allUpstreamJobsOf(job.plan).length;
    // No job reads a view.
    this.#feed = listener ? new ResultFeed(job.name) : ticker.feedOf(job.name);
    this.#feed.publisher = this;
    const feeds = upstreamJobsOf(job.plan).map(({ name }) => ticker.feedOf(name));
    this.#upstream = new UpstreamRun(feeds, this, catalog.latest);
    this.#leave = [
      ticker.subscribe(this),
      () => this.#upstream.leave(),
      catalog.watch(sourceEntriesOf(job.plan), (snapshot) => this.#onSourceChange(snapshot)),
      catalog.watch([["job", job.name]], (snapshot) => ticker.hasMade(snapshot) || this.review()),
      catalog.watch(horizonEntriesOf(job), this.#goOn),
    ];
  }

  /** Undefined while it is detached. */
  get attachment(): Pick<Attachment, "behind" | "hasTouchedBehind"> | undefined {
    return this.#attachment;
  }

  /** Resolves once a refresh may use the job's operators, if it is detached. */
  settled(): Promise<void> {
    return this.#settled;
  }

  /** The changes of rows that its listener has heard of, and that no commit has taken yet. */
  unpublishedRows(): readonly SignedRow[] {
    return this.#attachment?.pusher.pending.rowsPatch() ?? [];
  }

  /** Attaches it, if its results are recent enough for that. `refreshedAt` is when each freshness level last published. */
  async attach(refreshedAt: readonly number[]): Promise<void> {
    const { catalog, clock, host, tasks, ticker } = this.#context;
    const job = this.#job;
    await this.#settled;
    const { signal } = this.#ownership;
    if (this.#operatorState.fallbacks().recomputes) return;
    if (!(await readyToTick(this.#context, job, this.#operatorState, signal))) return;
    const snapshot = catalog.latest;
    const coverage = coverageToTickFrom(snapshot, job);
    if (!coverage || jobIn(snapshot, job).revision === this.#failedAt) return;
    if (!this.#upstream.continues(coverage, snapshot)) return;

    this.#operatorState.livePlan(job.plan).moveTo(snapshot, coverage, jobIn(snapshot, job).extents);
    const pusher = new Pusher(
      { catalog, tasks, signal, commitRecords: () => ticker.flush(this), waiting: () => this.#mailbox.waiting },
      job,
      this.#operatorState,
      jobIn(snapshot, job).state?.timers,
    );
    const pacing = new LevelPacing(job, refreshedAt);
    const parts = { host, clock, job, pusher, pacing, listener: this.#listener, feed: this.#feed };
    const attachment = new Attachment(parts, snapshot);
    if (!attachment.isUseful) return;
    this.#attachment = attachment;
    this.#mailbox.dropThrough(coverage.stamp);
    // While it was detached, nothing marked what a backlog or another process committed.
    if (this.#mailbox.markedStamp < snapshot.stamp && !this.#mailbox.hasUnmarked)
      this.#mailbox.mark(currentCoverage(snapshot, job));
    this.#proceed();
  }

  detach(): void {
    const attachment = this.#attachment;
    if (!attachment) return;
    this.#attachment = undefined;
    this.#timer.cancel();
    attachment.end();
    this.#settled = this.#settled.then(() => attachment.pusher.release(this.#context.catalog.latest));
    this.alarm.ring();
    // It may have taken only some of the changes that another job's next tick publishes.
    if (!this.#upstream.isEmpty) this.restart();
  }

  /** Drops all that it has been given. A refresh must then bring it up to the snapshot before it can attach again. */
  restart(snapshot = this.#context.catalog.latest): void {
    this.detach();
    this.#mailbox.clear();
    this.#upstream.restart(snapshot);
  }

  hurry(): void {
    this.#attachment?.pacing.hurry();
    this.#proceed();
  }

  related(): readonly TickWriter[] {
    const readers = this.#feed.hasUnpublished ? [...this.#feed.readers] : [];
    return [...readers.map(({ writer }) => writer), ...this.#upstream.publishers];
  }

  /** Looks again at what others have done to the job, and at which times it can follow. */
  review(): void {
    this.#attachment?.noteMayRegain();
    // While its own commit is under way, the latest snapshot is older than what it has written.
    if (!this.#committing) this.#attachment?.review(this.#context.catalog.latest, !this.#isBusy);
    this.#checkUseful();
    this.#proceed();
  }

  /** Publishes all that it has been given, whatever the freshness levels say, and leaves the ticks. */
  async close(): Promise<void> {
    while (this.#isBusy) await this.#settled;
    const pacing = this.#attachment?.pacing;
    if (pacing && pacing.waitMs(this.#context.clock.now()) < Infinity) {
      pacing.hurry();
      // What can't be published now is computed again by the next run.
      await this.#context.ticker.flush(this).catch(() => {});
    }
    // A view saves its operators next, so it must be known whether the tick that they have reached was committed.
    if (this.#tickStamp !== undefined) await this.#context.ticker.flush(this).catch(() => {});
    this.detach();
    for (const leave of this.#leave) leave();
    await this.#settled;
  }

  receive(arrival: SourceChanges): void {
    this.#mailbox.add(arrival);
    if (this.#mailbox.isOverfull) {
      if (this.#upstream.isEmpty) this.detach();
      else this.restart();
      this.#mailbox.dropThrough(this.#context.catalog.latest.stamp);
    }
    if (this.#attachment) this.#proceed();
    // A refresh can't begin until the records are committed.
    else if (!this.#listener && this.#job.levels[0]?.everyMs === 0) this.#askForTick();
  }

  write(draft: Draft): void {
    this.#tickStamp = draft.stamp;
    const { isAwaited } = this.#upstream;
    // A refresh can include this tick, so a job that is detached can't do without its mark, if another source is in it.
    const lacksMark = isAwaited && !this.#attachment && sourcesOf(this.#job.plan).length > 1;
    if (lacksMark || this.#upstream.isBroken(draft)) this.restart(draft);
    if (!isAwaited) this.#mailbox.markTick(() => coverageOfTick(this.#context.catalog.latest, draft, this.#job));
    if (this.#isBusy) return;
    this.#takeBareMarks(draft);
    this.#attachment?.review(draft, true);
    this.#checkUseful();
    const attachment = this.#attachment;
    const now = this.#context.clock.now();
    if (!attachment?.pusher.isAtMark || attachment.pacing.waitMs(now) > 0) return;
    this.#ownership.guard(draft);
    this.#committing = { token: attachment.publish(draft, now) };
  }

  committed(snapshot: Snapshot): void {
    this.#tickStamp = undefined;
    const committing = this.#committing;
    this.#committing = undefined;
    if (committing && this.#attachment) {
      this.#attachment.noteCommitted();
      this.#context.activity.refreshed(this.#job.name, this.#pushMs);
      this.#pushMs = 0;
      this.#commitProcessCaches(committing.token);
    }
    // A job above that detached during the commit has taken back changes which the commit has all the same.
    if (this.#upstream.isBroken(snapshot)) this.restart(snapshot);
    this.#proceed();
  }

  failed(): void {
    if (this.#committing) this.#failedAt = jobIn(this.#context.catalog.latest, this.#job).revision;
    this.#committing = undefined;
    this.restart();
    const stamp = this.#tickStamp;
    this.#tickStamp = undefined;
    this.#settled = this.#settled.then(() => this.#dropStateAt(stamp));
  }

  /** The catalog may never list the records of a failed tick, so nothing could say which state to forget. */
  #dropStateAt(stamp: number | undefined): void {
    const live = this.#operatorState.livePlan(this.#job.plan);
    if (live.coverage.stamp === stamp) live.clear();
  }

  #commitProcessCaches(token: string | undefined): void {
    if (token === undefined) return;
    try {
      this.#operatorState.commitProcessCaches(token);
      this.#operatorState.noteCallsMade(token);
    } catch (error) {
      this.#giveUp(error);
    }
  }

  #onSourceChange(snapshot: Snapshot): void {
    if (this.#context.ticker.hasMade(snapshot)) return;
    if (this.#upstream.isBroken(snapshot)) this.restart(snapshot);
    this.#mailbox.noteForeign();
    this.#attachment?.loseUnchangeable(snapshot);
    this.#checkUseful();
    if (!this.#attachment) return;
    // A mark must come after every arrival that it includes, so with some uncommitted it has to wait for their tick.
    if (this.#mailbox.hasUnmarked) this.#context.ticker.now(this);
    else this.#mailbox.mark(currentCoverage(snapshot, this.#job));
    this.#proceed();
  }

  #takeBareMarks(snapshot: Snapshot): void {
    while (this.#attachment) {
      const { pusher } = this.#attachment;
      const mark = this.#mailbox.takeBareMark(({ coverage }) => pusher.hasTimersBefore(coverage.horizons));
      if (!mark) return;
      this.#attachment.reach(mark, snapshot);
      this.#checkUseful();
    }
  }

  #checkUseful(): void {
    const attachment = this.#attachment;
    const behind = attachment?.behind ?? [];
    if (!attachment?.isUseful) this.detach();
    else if (behind.length > 0 && !this.#wasBehind) this.alarm.ring();
    this.#wasBehind = behind.length > 0;
  }

  /** Does whatever is next: asks for a tick, or pushes what is in the mailbox. */
  #proceed(): void {
    const { catalog, clock, ticker } = this.#context;
    // The cache of a `process` step is committed with the calls, so it must not run ahead of them meanwhile.
    if (this.#isBusy || this.#committing?.token !== undefined) return;
    if (this.#mailbox.hasForeignAfter(catalog.latest.stamp)) return;
    if (!this.#committing) this.#takeBareMarks(catalog.latest);
    const attachment = this.#attachment;
    if (!attachment) return;
    this.#markIfTimersDue(attachment);

    const waitMs = attachment.pacing.waitMs(clock.now());
    // It can publish only at a mark, so it stays at one until it has.
    const staysAtMark = waitMs <= 0 && attachment.pusher.isAtMark;
    if (staysAtMark) ticker.now(this);
    else if (waitMs <= 0 && !this.#listener) this.#askForTick();
    else if (waitMs > 0 && waitMs < Infinity) this.#timer.setWithin(waitMs);
    if (staysAtMark || this.#mailbox.isEmpty || this.#ownership.signal.aborted) return;

    // A view's clients wait for no sink, and a job that reads another has to keep up with it.
    const mayWait = !this.#listener && this.#upstream.isEmpty;
    if (mayWait && ticker.sinkPriority.defers(this.#goOn)) return;

    this.#isBusy = true;
    const mail = this.#mailbox.take();
    this.#settled = this.#settled.then(() => this.#take(attachment, mail));
  }

  /** Time passes with no records too. Only once a timer is due does that need a mark, so an idle job writes nothing. */
  #markIfTimersDue({ pusher }: Attachment): void {
    const isIdle = this.#mailbox.isEmpty && !this.#mailbox.hasUnmarked && this.#tickStamp === undefined;
    if (!pusher.timerMarks || !isIdle || this.#upstream.isAwaited) return;
    const snapshot = this.#context.catalog.latest;
    if (this.#upstream.isBroken(snapshot) || !pusher.hasTimersBefore(horizonsOf(snapshot, this.#job))) return;
    this.#mailbox.noteForeign();
    this.#mailbox.mark(currentCoverage(snapshot, this.#job));
  }

  /** While the jobs that it reads hold changes back, only their tick can give it a mark. */
  #askForTick(): void {
    if (this.#upstream.isAwaited) this.#upstream.hurry();
    else this.#context.ticker.now(this);
  }

  async #take(attachment: Attachment, { arrivals, mark }: Mail): Promise<void> {
    const { catalog, clock } = this.#context;
    const began = clock.now();
    try {
      if (arrivals.length > 0 || attachment.pusher.hasTimersBefore(mark?.coverage.horizons))
        await attachment.push(arrivals, mark, catalog.latest);
      if (mark && attachment.isUseful) attachment.reach(mark, catalog.latest);
    } catch (error) {
      // Once it has been detached, the rows that it filled its state from may not have matched its arrivals.
      if (attachment.isUseful || this.#upstream.isEmpty) this.#giveUp(error);
    }
    this.#pushMs += clock.now() - began;
    this.#isBusy = false;
    this.#checkUseful();
    this.#proceed();
  }

  /** The refresh that follows meets the same error, if it lasts, and reports it. Only a bug would go unseen. */
  #giveUp(error: unknown): void {
    const isExpected =
      isForBulk(error, this.#operatorState.fallbacks()) || (error instanceof ContinuumError && error.kind !== "bug");
    if (!isExpected && !this.#ownership.signal.aborted)
      this.#context.logger.error(
        { job: this.#job.name, err: error },
        `A tick of "${this.#job.name}" failed, so it is refreshed instead. ${messageOf(error)}`,
      );
    this.detach();
  }
}
