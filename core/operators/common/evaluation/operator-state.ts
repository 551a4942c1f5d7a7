import type { Clock } from "../../../base/clock.ts";
import { assert } from "../../../base/errors.ts";
import { limits } from "../../../base/limits.ts";
import type { ProcessState, TimerMarks } from "../../../catalog/job/entries.ts";
import type { OpenStateCache, StateCache } from "../../../ports/state-cache.ts";
import type { CacheCleaner } from "../../../storage/cache/cache-cleaner.ts";
import type { FileCache } from "../../../storage/cache/file-cache.ts";
import type { ProcessStep } from "../../process/step.ts";
import { timerMarksIn } from "../../process/timer-queue.ts";
import type { Step } from "../../step.ts";
import { timerStepsOf } from "../analysis/tree.ts";
import { LivePlan } from "../live/live-plan.ts";
import type { StateSpace } from "../state/state-space.ts";
import type { Exchange } from "./evaluation.ts";
import { Fallbacks } from "./fallbacks.ts";

/** Where operator state is kept on this machine. */
export interface OperatorStateContext {
  readonly clock: Clock;
  readonly cleaner: CacheCleaner;
  readonly files: FileCache;
  readonly openStateCache: OpenStateCache;
  readonly stateSpace: StateSpace;
}

/** What one job keeps between ticks and refreshes. All of it is a cache, and one of them uses it at a time. */
export class OperatorState {
  readonly #context: OperatorStateContext;
  readonly #job: string | undefined;
  readonly #plans = new Map<Step, LivePlan>();
  readonly #processCaches = new Map<string, StateCache>();
  #followedToken: string | undefined;
  #fallbacks = { current: new Fallbacks(), since: -Infinity };

  /** With a job's name, the caches of its `process` steps are files that survive a restart. */
  constructor(context: OperatorStateContext, job?: string) {
    this.#context = context;
    this.#job = job;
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

  /** The live operators of a job's plan. With a `shard`, they are those of its share of one of the plan's steps. */
  livePlan(plan: Step, shard?: { readonly of: Step; readonly share: Step }): LivePlan {
    const resources = {
      plan,
      space: this.#context.stateSpace,
      processCache: (step: ProcessStep) => this.processCache(step),
    };
    const live = this.#plans.get(shard?.of ?? plan) ?? new LivePlan(shard?.share ?? plan, resources);
    this.#plans.set(shard?.of ?? plan, live);
    return live;
  }

  /** Each key's state for a `process` step. If another process has the job's file open, it uses a temporary one. */
  processCache({ name }: ProcessStep): StateCache {
    const known = this.#processCaches.get(name);
    if (known) return known;
    const { cleaner, files, openStateCache } = this.#context;
    const durable = this.#job === undefined ? undefined : openStateCache(cleaner.statePath(this.#job, name));
    const cache = durable ?? openStateCache(files.newPath("sqlite"));
    assert(cache, "no other process has a new file open");
    this.#processCaches.set(name, cache);
    return cache;
  }

  /** Where a plan's timers stand after the calls that have been made so far. Undefined if it has none. */
  timerMarks(plan: Step, exchange?: Exchange): ProcessState["timers"] {
    const marks = timerStepsOf(plan).map((step) => [
      step.name,
      exchange?.timerMarks?.(step) ?? this.timerMarksOf(step),
    ]);
    return marks.length > 0 ? Object.fromEntries(marks) : undefined;
  }

  /** The same, of one step. */
  timerMarksOf(step: Step): TimerMarks | undefined {
    return step.kind === "process" && step.onTimer ? timerMarksIn(this.processCache(step)) : undefined;
  }

  /**
   * Readies the live operators to go on from the published calls that a token names. Calls that they didn't make, as a
   * re-run's, can differ even for the same records, so their state is then dropped.
   */
  followCalls(token: string | undefined): void {
    if (token !== this.#followedToken) for (const plan of this.#plans.values()) plan.clear();
    this.#followedToken = undefined;
  }

  /** The live operators have made the calls that a token names. */
  noteCallsMade(token: string): void {
    this.#followedToken = token;
  }

  /** Call it once new calls have been published, with the token that was published with them. */
  commitProcessCaches(token: string): void {
    for (const cache of this.#processCaches.values()) cache.commit(token);
  }

  rollBackProcessCaches(): void {
    for (const cache of this.#processCaches.values()) cache.rollback();
  }

  /** Frees its memory and its files. */
  close(): void {
    for (const plan of this.#plans.values()) plan.clear();
    this.#plans.clear();
    for (const cache of this.#processCaches.values()) cache.close();
    this.#processCaches.clear();
  }
}
