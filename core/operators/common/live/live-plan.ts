import { limits } from "../../../base/limits.ts";
import type { SignedRow } from "../../../base/live/values.ts";
import { coarsenRanges } from "../../../base/time/buckets.ts";
import { allTime, intersect, since, until } from "../../../base/time/ranges.ts";
import type { Coverage, Horizons } from "../../../catalog/job/entries.ts";
import type { Extents } from "../../../catalog/job/extents.ts";
import { horizonIn, type TimerTimes, timersBetween } from "../../../catalog/job/timers.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import { sourceBuckets } from "../../../catalog/source-buckets.ts";
import type { StreamTimes } from "../../../catalog/stream/coverage.ts";
import { changedBetween, noCoverage } from "../../../catalog/stream/coverage.ts";
import { vanishedTimes } from "../../../catalog/stream/holes.ts";
import { liveOperatorOf, rowsOf } from "../../evaluate.ts";
import type { Step } from "../../step.ts";
import type { AffectedOptions } from "../analysis/reach.ts";
import { affectedBy } from "../analysis/reach.ts";
import { inputsOf, sourceOf, sourcesOf, stepsOf, timerStepsOf } from "../analysis/tree.ts";
import { vanishedMark } from "../analysis/vanished-mark.ts";
import type { SavedEntries } from "../state/keyed-state.ts";
import { KeyedState } from "../state/keyed-state.ts";
import type { StateSpace } from "../state/state-space.ts";
import type { BulkAccess, LiveOperator, Wiring } from "./live-operator.ts";
import type { PushResult } from "./push-result.ts";
import { PushNotes } from "./push-result.ts";

/** Where the changes of a push come from. */
export interface PushSource {
  readonly bulk: BulkAccess;
  /** For a plan that has timers: how far they are to fire. */
  readonly horizons?: Horizons | undefined;
  /** A stream's new records, or the changes of a job's rows. */
  records(source: string): readonly SignedRow[] | Promise<readonly SignedRow[]>;
  /** A step's changes, if they are to be had without pushing its inputs' through it. */
  shortcut?(step: Step, operator: LiveOperator, notes: PushNotes): Promise<readonly SignedRow[]> | undefined;
}

/** What a plan's operators share. */
export interface PlanResources extends Pick<Wiring, "plan" | "processCache"> {
  readonly space: StateSpace;
}

export interface SavedPlan {
  readonly coverage: Coverage;
  readonly vanished: string;
  readonly states: readonly SavedEntries[];
}

/**
 * The live operators of a plan, with their state. All of that state includes the same records, which `coverage` names.
 * Whoever pushes new ones then says which coverage they make, with `moveTo`. One push runs at a time.
 */
export class LivePlan {
  readonly #top: Step;
  readonly #space: StateSpace;
  readonly #operators = new Map<Step, LiveOperator>();
  readonly #states: KeyedState<unknown>[] = [];
  #coverage = noCoverage;
  /** The `vanishedMark` as of that coverage. */
  #vanished = "";

  /** `top` is the job's whole plan, or the part of it that one shard computes. */
  constructor(top: Step, { space, plan, processCache }: PlanResources) {
    this.#top = top;
    this.#space = space;
    const wiring: Wiring = {
      plan,
      processCache,
      mayRetract: (input) => stepsOf(input).some((step) => this.#operators.get(step)?.retracts),
      lookUpRows: (evaluation, input, times) => rowsOf(evaluation, input, times, evaluation.coverage),
      newState: (shape) => {
        const state = new KeyedState(shape, space);
        this.#states.push(state as KeyedState<unknown>);
        return state;
      },
    };
    for (const step of stepsOf(top)) this.#operators.set(step, liveOperatorOf(step, wiring));
  }

  get coverage(): Coverage {
    return this.#coverage;
  }

  get heapBytes(): number {
    return this.#states.reduce((sum, state) => sum + state.heapBytes, 0);
  }

  /** Takes new records through every operator. If that fails midway, all of the state is dropped. */
  async push(source: PushSource): Promise<PushResult> {
    const notes = new PushNotes(this.#top, source);
    for (const state of this.#states) state.isPinned = true;
    try {
      const rows = await this.#changesOf(this.#top, source, notes, new Map());
      for (const state of this.#states) state.settle();
      return notes.result(rows);
    } catch (error) {
      this.clear();
      throw error;
    } finally {
      for (const state of this.#states) state.isPinned = false;
      this.#space.makeRoom();
    }
  }

  /** The state has been given all of the records that make it a coverage's. */
  arriveAt(coverage: Coverage): void {
    this.#coverage = coverage;
  }

  /**
   * Makes the state that of another coverage, earlier or later, by forgetting the times at which the two differ. The
   * snapshot must list the records of both. `included` is what the state has, if pushes have added to its coverage.
   */
  moveTo(snapshot: Snapshot, coverage: Coverage, extents: Extents, included = this.#coverage): void {
    const isNew = included.stamp === 0;
    const differing: StreamTimes = (stream) => changedBetween(snapshot, stream, included, coverage);
    this.forgetRecords(snapshot, differing, { extents });
    this.forgetTimers(timersBetween(included, coverage), extents);
    const vanished = vanishedMark(snapshot, this.#top);
    // Saved calls outlive their records, so new state lacks those, and older state still has them right.
    if (vanished !== this.#vanished)
      this.forgetRecords(snapshot, (stream) => vanishedTimes(snapshot, stream), { extents, savedState: !isNew });
    this.#coverage = coverage;
    this.#vanished = vanished;
  }

  /** Forgets whatever depends on the records at some times. */
  forgetRecords(snapshot: Snapshot, times: StreamTimes, options: AffectedOptions): void {
    const streams = sourcesOf(this.#top);
    const coarse = new Map(streams.map((name) => [name, coarsenRanges(times(name), limits.predicateRangesMax)]));
    if ([...coarse.values()].every((ranges) => ranges.length === 0)) return;
    // A record has its key's earlier timers called, as far back as the horizon.
    this.forgetTimers((step) => since(horizonIn(this.#coverage.horizons, step)), options.extents);
    // Only a timer's row is later than the latest record, so the times to come stay known, and a new window needs no fill.
    const recorded = streams.flatMap((name) => [
      ...sourceBuckets(snapshot, name),
      ...vanishedTimes(snapshot, name),
      ...(coarse.get(name) ?? []),
    ]);
    const end = recorded.reduce((latest, { to }) => Math.max(latest, to), allTime.from);
    const past = until(timerStepsOf(this.#top).length > 0 ? allTime.to : end);
    for (const state of this.#states)
      state.forget(
        intersect(
          past,
          affectedBy(state.source, (name) => coarse.get(name) ?? [], options),
        ),
      );
  }

  /** Forgets whatever depends on the timers that fire at some times. */
  forgetTimers(timers: TimerTimes, extents: Extents): void {
    if (timerStepsOf(this.#top).length === 0) return;
    for (const state of this.#states) state.forget(affectedBy(state.source, () => [], { extents, timers }));
  }

  /** Frees all of the state. It is filled again as it is needed. */
  clear(): void {
    for (const state of this.#states) state.clear();
  }

  /** Undefined if the state is too large to be all in memory. */
  save(): SavedPlan | undefined {
    const states = this.#states.flatMap((state) => state.save() ?? []);
    return states.length === this.#states.length
      ? { coverage: this.#coverage, vanished: this.#vanished, states }
      : undefined;
  }

  /** For a plan that has had no push. */
  restore({ coverage, vanished, states }: SavedPlan): void {
    for (const [at, saved] of states.entries()) this.#states[at]?.restore(saved);
    this.#coverage = coverage;
    this.#vanished = vanished;
  }

  /** A step that several others read is computed once. */
  async #changesOf(
    step: Step,
    source: PushSource,
    notes: PushNotes,
    done: Map<Step, readonly SignedRow[]>,
  ): Promise<readonly SignedRow[]> {
    const known = done.get(step);
    if (known) return known;
    const operator = this.#operators.get(step) as LiveOperator;
    let changes = await source.shortcut?.(step, operator, notes);
    if (!changes) {
      const name = sourceOf(step);
      const inputs = name === undefined ? [] : [await source.records(name)];
      for (const input of inputsOf(step)) inputs.push(await this.#changesOf(input, source, notes, done));
      const hasWork = inputs.some((rows) => rows.length > 0) || operator.isDue?.(notes);
      changes = hasWork ? await operator.push(inputs, notes) : [];
    }
    done.set(step, changes);
    return changes;
  }
}
