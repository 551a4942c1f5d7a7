import type { Ranges } from "../base/time/ranges.ts";
import type { Coverage } from "../catalog/job/entries.ts";
import type { Extents } from "../catalog/job/extents.ts";
import type { StreamTimes } from "../catalog/stream/coverage.ts";
import type { KeyTest } from "../catalog/stream/key-bounds.ts";
import type { ExprNode } from "../plan/expressions/expr-node.ts";
import type { StepWindow } from "../plan/windows.ts";
import type { Relation } from "../sql/text.ts";
import type { ColumnUse } from "./common/analysis/column-uses.ts";
import type { ExtendInput } from "./common/analysis/hoist.ts";
import type { AffectedOptions } from "./common/analysis/reach.ts";
import type { Evaluation } from "./common/evaluation/evaluation.ts";
import type { LiveOperator, Wiring } from "./common/live/live-operator.ts";
import type { Step } from "./step.ts";

// The contract of an operator, which is one kind of step. It has two halves. `Analysis` answers questions about a plan
// without reading a record, and `Evaluator` computes rows. Neither calls the table of operators itself: whatever it
// needs to know about its inputs is passed in.

/** Everything that planning asks of one kind of step. `common/analysis/traits.ts` has the answers that many share. */
export interface Analysis<S extends Step> {
  /** The steps that it reads, always in the same order. */
  inputs(step: S): readonly Step[];
  /** A copy of the step with each input replaced. */
  withInputs(step: S, replace: (input: Step) => Step): S;

  /** Whether one of its rows can depend on more than one input row. Such a step keeps operator state in a live run. */
  readonly isStateful: boolean;
  /** Whether it calls a user's TypeScript function. Its columns are then part of the job's version. */
  readonly runsUserCode: boolean;
  /**
   * Whether its evaluator has run its input's SQL in full before it returns, so that any bad value there has been found.
   * False is always safe, and is right for a step that only wraps that SQL in its own. A wrong true loses rejects.
   */
  readonly checksItsInput: boolean;
  /** Whether a bulk run holds all of its input at once, as a sort does. Such a run is cut into smaller pieces. */
  materialisesInput(step: S): boolean;

  /** Where its rows get their event time: from the start of its own window, or from the rows of some inputs. */
  timeOrigin(step: S): TimeOrigin;
  /** The times of its rows that can change when some records do. This decides what is stale, and what is settled. */
  affectedTimes(step: S, changed: ChangedRecords): Ranges;
  /** The inverse: the times of each input, in the order of `inputs`, that its rows at some times depend on. */
  inputTimes(step: S, output: Ranges, extents: Extents): readonly Ranges[];
  /** When some records have expired, the times at which the rows that it can still give may be wrong. */
  distortedTimes(step: S, missing: MissingRecords): Ranges;

  /** The expressions that it computes for each input row. */
  expressions(step: S): readonly ExprNode[];
  /** Whether a value that it computes from many rows, such as a sum, can be too large for its type. */
  canOverflow(step: S): boolean;
  /** The step with each expression that can fail moved into its input, unless it can set a bad row aside itself. */
  hoistFallible(step: S, extendInput: ExtendInput): S;

  /** The step over inputs that have only the columns it needs, given what later steps use of its own. */
  prune(step: S, uses: readonly ColumnUse[], pruner: Pruner): Step;

  /** The step for one shard's share of its rows, divided in any way. Undefined if it can't be divided. */
  shard(step: S, sharder: Sharder): Step | undefined;
  /** The same, where equal values of one of its columns must go to the same shard. */
  shardByColumn(step: S, column: string, sharder: Sharder): Step | undefined;
}

export type TimeOrigin = { readonly window: StepWindow } | { readonly inputs: readonly Step[] };

export interface ChangedRecords extends AffectedOptions {
  /** The event times of the records that have changed. */
  readonly inStream: StreamTimes;
  /** The times of an input's rows that they affect. */
  inInput(input: Step): Ranges;
}

export interface MissingRecords {
  /** The times of a step's rows that depend on the missing records. */
  affectedIn(step: Step): Ranges;
  /** The times at which an input's remaining rows may be wrong. */
  distortedIn(input: Step): Ranges;
}

export interface Pruner {
  /** An input, pruned for these uses. It may still have other columns. */
  forUses(input: Step, uses: readonly ColumnUse[]): Step;
  /** An input with all of its columns. */
  forAllColumns(input: Step): Step;
  /** The step itself over inputs with all of their columns, and as one step however many others read it. */
  keepShared(step: Step): Step;
}

/** Each method gives undefined if the step can't be divided in that way. */
export interface Sharder {
  /** Divides a step's rows by a column, as early in the plan as it can. */
  byColumn(step: Step, column: string): Step | undefined;
  /** Divides a step's rows by the first of these columns that works. */
  byAnyColumn(step: Step, columns: readonly string[]): Step | undefined;
  /** Divides each of a step's inputs in any way. */
  inputs(step: Step): Step | undefined;
  /** Divides each of a step's inputs by its column of this name. */
  inputsByColumn(step: Step, column: string): Step | undefined;
  /** Has every shard compute the whole step, and keep its own share of the result. */
  filterOutput(step: Step, column: string): Step | undefined;
}

/**
 * The two ways to compute one kind of step. They must agree exactly, and the laws in `test/laws` hold them to it. Beside
 * the step's columns, each row has a time, and an id that no other row of the step has.
 */
export interface Evaluator<S extends Step> {
  /**
   * The bulk form: SQL for all of its rows at some times, with `_time` in microseconds and `_id`. It serves re-runs, new
   * versions and backlogs, and fills the live form's state.
   */
  rows(step: S, request: RowsRequest): Promise<Relation>;
  /** The live form: an operator in memory, which turns a few new records into changes of those rows. */
  live(step: S, wiring: Wiring): LiveOperator;
}

export interface RowsRequest {
  readonly evaluation: Evaluation;
  /** The output times that are wanted. */
  readonly times: Ranges;
  /** Exactly which records the rows are to include. */
  readonly at: Coverage;
  /** The caller keeps only the rows that pass these, so others may be left out. */
  readonly keys: readonly KeyTest[];
  /** An input's rows at some times, from the same records. */
  inputRows(input: Step, times: Ranges): Promise<Relation>;
}
