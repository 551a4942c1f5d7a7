import { limits } from "../../../base/limits.ts";
import type { SignedRow } from "../../../base/live/values.ts";
import type { Range, Ranges } from "../../../base/time/ranges.ts";
import type { Horizons } from "../../../catalog/job/entries.ts";
import type { StateCache } from "../../../ports/state-cache.ts";
import type { Relation } from "../../../sql/text.ts";
import type { ProcessStep } from "../../process/step.ts";
import type { Step } from "../../step.ts";
import type { Checking, Evaluation } from "../evaluation/evaluation.ts";
import type { KeyedState } from "../state/keyed-state.ts";
import type { StateShape } from "../state/state-shape.ts";

/**
 * The live form of one step. It must agree with the bulk form: the step's rows at one coverage, with the changes that it
 * gives for some new records applied, are its rows at the coverage that has those records too.
 *
 * Among the changes of one push, an id has at most one retraction and one addition, in any order. A retraction is of
 * exactly the row that the step had.
 */
export interface LiveOperator {
  /** Whether it can retract a row though its inputs only add some. */
  readonly retracts: boolean;
  /** Turns its inputs' changes, in the order of `Analysis.inputs`, into its own. At least one input has some, or it `isDue`. */
  push(inputs: readonly (readonly SignedRow[])[], push: Push): Promise<readonly SignedRow[]>;
  /** Whether it has work though its inputs have no changes, as when a timer is to fire. */
  isDue?(push: Push): boolean;
  /** Like `push`, for new rows of its one input that are too many for JavaScript, if it can have DuckDB reduce them first. */
  pushInBulk?(input: Relation, evaluation: Evaluation, push: Push): Promise<readonly SignedRow[]>;
}

/** What an operator is built from. */
export interface Wiring {
  /** The whole plan of the job. */
  readonly plan: Step;
  /** Whether one of the step's inputs can retract a row. */
  mayRetract(input: Step): boolean;
  /** An input's rows at some times, from the bulk form, for filling state. */
  lookUpRows(evaluation: Evaluation, input: Step, times: Ranges): Promise<Relation>;
  newState<Entry>(shape: StateShape<Entry>): KeyedState<Entry>;
  processCache(step: ProcessStep): StateCache;
}

/** One set of new records on its way through a plan. */
export interface Push {
  readonly bulk: BulkAccess;
  /** The push fires the timers before these times. */
  readonly horizons: Horizons | undefined;
  /** Signed rows of `rejectColumns`. */
  noteRejects(step: Step, rejects: readonly SignedRow[]): void;
  /** Signed rows of the step's `callsTable`. */
  noteCalls(step: ProcessStep, calls: readonly SignedRow[]): void;
  noteSession(session: Range): void;
}

/** The two things that the live path asks of DuckDB. A warm push needs neither. */
export interface BulkAccess {
  /** For rows that are in hand, but whose values JavaScript can't be sure to compute as SQL does. */
  compute<T>(work: (checking: Checking) => Promise<T>): Promise<T>;
  /** For filling operator state. The evaluation's coverage is what the state included before this push. */
  lookUp<T>(work: (evaluation: Evaluation) => Promise<T>): Promise<T>;
}

/** Some work is too large for the live path. The caller computes the same rows in bulk instead. */
export class NeedsBulk extends Error {
  /** Whether the next push is likely to end the same way, as when one key's state doesn't fit in memory. */
  readonly isLasting: boolean;

  constructor(reason: string, isLasting: boolean) {
    super(`The live path can't take this on: ${reason}.`);
    this.isLasting = isLasting;
  }
}

/** Refuses a push that multiplies its records, as a hopping window or a join with many partners does, past the limit. */
export function checkPushSize(rows: number): void {
  if (rows > limits.livePushRowsMax) throw new NeedsBulk(`one push makes ${rows} rows`, false);
}
