import type { Table } from "apache-arrow";
import { within } from "../base/check-options.ts";
import { invalid } from "../base/errors.ts";
import { type Columns, type InputRow, type RowOf, type Simplify, schemaOf } from "../base/schema/column.ts";
import type { CheckedDuration } from "../base/time/checked-duration.ts";
import type { Duration } from "../base/time/duration.ts";
import type { Aggregate } from "../operators/aggregate/functions.ts";
import { aggregateStep } from "../operators/aggregate/step.ts";
import { callStep } from "../operators/call/step.ts";
import { sourceOf, stepsOf } from "../operators/common/analysis/tree.ts";
import type { Groups } from "../operators/common/grouping.ts";
import { place } from "../operators/common/place.ts";
import { distinctStep } from "../operators/distinct/step.ts";
import { type OverOptions, type OverValues, overStep, type Previous } from "../operators/over/step.ts";
import { type ProcessOptions, processStep } from "../operators/process/step.ts";
import { selectStep } from "../operators/select/step.ts";
import type { Step } from "../operators/step.ts";
import { topStep } from "../operators/top/step.ts";
import { isWidening, unionStep } from "../operators/union/step.ts";
import { type UnnestOptions, unnestStep } from "../operators/unnest/step.ts";
import { whereStep } from "../operators/where/step.ts";
import type { Typed } from "../plan/expressions/expr.ts";
import type { Condition, Literal, ValueOf } from "../plan/expressions/expr-functions.ts";
import { toNode } from "../plan/expressions/expr-node.ts";
import { columnNode, type RowRef, withRow } from "../plan/expressions/row-ref.ts";
import type { RowCalendar, Window } from "../plan/windows.ts";
import { anyJoinStep, type JoinedRow, type JoinOptions, type JoinType, type NestedRow } from "./join.ts";
import type { AnyFlow, RowIn, Unitable, Widened } from "./union.ts";
import type { ListName, UnnestedRow } from "./unnest.ts";

type Values = Readonly<Record<string, Typed<unknown> | Literal>>;
type Selected<V> = { -readonly [K in keyof V]: ValueOf<V[K]> } & {};
type Aggregated<A> = { -readonly [K in keyof A]: A[K] extends Aggregate<infer T> ? T : never };
type Framed<V> = { -readonly [K in keyof V]: V[K] extends Aggregate<infer T> | Previous<infer T> ? T : never };
type Name<R> = keyof R & string;
type Frame = { windowStart: Date; windowEnd: Date };
/** Values for each column, as long as the batch: arrays, typed arrays or Arrow vectors. */
export type BatchColumns<C> = { readonly [K in keyof C]: ArrayLike<unknown> | Iterable<unknown> };

export interface TopOptions<R> {
  readonly by: Name<R> | ((row: RowRef<R>) => Typed<unknown>);
}

/** Rows of type `R`, and the steps that made them. Every method returns a new flow. */
export class Flow<in out R> {
  /** Carries the row's type for the compiler. It is never set. */
  declare readonly row?: R;
  readonly #build: () => Step;
  #step: Step | undefined;

  /** Steps are built when a job asks for them, so that an error can name the job. @internal */
  constructor(build: () => Step) {
    this.#build = build;
  }

  /** @internal */
  static planOf<T>(flow: Flow<T>): Step {
    if (!(flow instanceof Flow)) {
      throw invalid("A stream or a flow was expected.", "After window or groupBy, call aggregate or top.");
    }
    flow.#step ??= flow.#build();
    return flow.#step;
  }

  /** Keeps the rows for which the condition is true. */
  where(condition: (row: RowRef<R>) => Condition): Flow<R> {
    return addStep(this, "where", (input) => whereStep(input, withRow(input.columns, condition)));
  }

  /** Replaces the columns with these. */
  select<V extends Values>(values: (row: RowRef<R>) => V): Flow<Selected<V>> {
    return addStep(this, "select", (input) => selectStep(input, {}, withRow(input.columns, values)));
  }

  /** Adds these columns, replacing any of the same name. */
  extend<V extends Values>(values: (row: RowRef<R>) => V): Flow<Simplify<Omit<R, keyof V> & Selected<V>>> {
    return addStep(this, "extend", (input) => selectStep(input, input.columns, withRow(input.columns, values)));
  }

  /** Makes one row of each, in plain TypeScript. The function must give the same answer every time. */
  map<C extends Columns>(columns: C, fn: (row: R) => NoInfer<InputRow<RowOf<C>>>): Flow<RowOf<C>> {
    return addStep(this, "map", (input) => callStep(input, "map", schemaOf(columns), fn));
  }

  /** Makes any number of rows of each, in plain TypeScript. */
  flatMap<C extends Columns>(columns: C, fn: (row: R) => Iterable<NoInfer<InputRow<RowOf<C>>>>): Flow<RowOf<C>> {
    return addStep(this, "flatMap", (input) => callStep(input, "flatMap", schemaOf(columns), fn));
  }

  /** Keeps the rows that a plain TypeScript function accepts. */
  filter(fn: (row: R) => boolean): Flow<R> {
    return addStep(this, "filter", (input) => callStep(input, "filter", input.columns, fn));
  }

  /** Makes one row of each, an Arrow table at a time. A row's result must not depend on its batch. */
  mapBatches<C extends Columns>(
    columns: C,
    fn: (batch: Table) => Table | BatchColumns<C> | Promise<Table | BatchColumns<C>>,
  ): Flow<RowOf<C>> {
    return addStep(this, "mapBatches", (input) => callStep(input, "mapBatches", schemaOf(columns), fn));
  }

  /** A row for each item of a list or of a JSON array, in its order. The item takes the list's place among the columns. */
  unnest<
    List extends ListName<R>,
    As extends string = List,
    Position extends string = never,
    KeepEmpty extends boolean = false,
  >(
    list: List,
    options: UnnestOptions<As, Position, KeepEmpty> = {},
  ): Flow<NoInfer<UnnestedRow<R, List, As, Position, KeepEmpty>>> {
    return addStep(this, "unnest", (input) => unnestStep(input, list, options));
  }

  /** These rows and the others', which have the same columns. */
  union(...others: readonly Flow<R>[]): Flow<R>;
  /** Where a column's types differ, as two decimals' may, it gets one that is wide enough for all. */
  union<Others extends readonly AnyFlow[]>(
    ...others: Others & readonly Unitable<R | RowIn<Others[number]>>[]
  ): Flow<Widened<R | RowIn<Others[number]>>>;
  union(...others: readonly Flow<R>[]): unknown {
    const inputs = (): Step[] => others.map(Flow.planOf);
    return addStep(this, "union", (input) => unionStep(input, inputs()));
  }

  /** Drops a record when an earlier one with the same `by` columns lies within that duration before it. */
  distinct<D extends Duration>(options: {
    readonly by: Name<R> | readonly Name<R>[];
    readonly within: CheckedDuration<D, "forever">;
  }): Flow<R> {
    return addStep(this, "distinct", (input) => distinctStep(input, options?.by, options?.within));
  }

  /**
   * Finds each row's partners in another flow, and nests the partner under the join's name. In a table, the partner is the
   * row that it had at the left row's time.
   */
  join<
    N extends string,
    Right,
    Type extends "inner" | "left" = "inner",
    IsTable extends boolean = false,
    D extends Duration = Duration,
  >(
    name: N,
    right: Flow<Right> & { readonly isTable?: IsTable },
    options: JoinOptions<R, NoInfer<Right>, Type, IsTable, D>,
  ): Flow<NestedRow<R, N, Right, Type>>;
  /** A full join also gives the right rows that have no partner. A semi or an anti join only filters the left rows. */
  join<
    N extends string,
    Right,
    Type extends JoinType = "inner",
    IsTable extends boolean = false,
    D extends Duration = Duration,
  >(
    name: N,
    right: Flow<Right> & { readonly isTable?: IsTable },
    options: JoinOptions<R, NoInfer<Right>, Type, IsTable, D>,
  ): Flow<JoinedRow<R, N, Right, Type>>;
  join<Right>(name: string, right: Flow<Right>, options: JoinOptions<R, Right, JoinType, true>): unknown {
    return addStep(this, `join "${name}"`, (input) => anyJoinStep<R, Right>(name, input, Flow.planOf(right), options));
  }

  /**
   * Adds running or moving aggregates to each row, replacing any columns of the same name. They are of its key's rows that
   * are less than `within` older, in event order, up to the row itself.
   */
  over<V extends OverValues, D extends Duration = Duration>(
    options: OverOptions<Name<R>, D>,
    values: (row: RowRef<R>) => V,
  ): Flow<Simplify<Omit<R, keyof V> & Framed<V>>> {
    return addStep(this, "over", (input) => overStep(input, options, () => withRow(input.columns, values)));
  }

  /** Runs a function over each key's records in time order, with a state and timers of its own. */
  process<C extends Columns, K extends keyof R & string = keyof R & string>(
    name: string,
    options: ProcessOptions<R, C, K>,
  ): Flow<RowOf<C>> {
    return addStep(this, `process "${name}"`, (input) => processStep(input, name, options));
  }

  window(window: Window | RowCalendar<R>): Grouped<R, never, Frame> {
    return new Grouped(this, { window, keys: [] });
  }

  /** With no window, a group covers all time. */
  groupBy<K extends Name<R> = never>(...keys: K[]): Grouped<R, K, unknown> {
    return new Grouped<R, K, unknown>(this, { keys });
  }

  /** The `count` rows with the largest `by` in each of the windows that the rows already have. */
  top(count: number, options: TopOptions<R>): Flow<Simplify<R>> {
    return this.groupBy().top(count, options) as Flow<Simplify<R>>;
  }
}

/** Rows in windows and groups, waiting for `aggregate` or `top`. */
export class Grouped<in out R, in out K extends keyof R, in out W> {
  readonly #flow: Flow<R>;
  readonly #groups: Groups<R>;

  /** @internal */
  constructor(flow: Flow<R>, groups: Groups<R>) {
    this.#flow = flow;
    this.#groups = groups;
  }

  window(window: Window | RowCalendar<R>): Grouped<R, K, Frame> {
    return new Grouped(this.#flow, { ...this.#groups, window });
  }

  groupBy<More extends Name<R> = never>(...keys: More[]): Grouped<R, K | More, W> {
    return new Grouped(this.#flow, { ...this.#groups, keys: [...this.#groups.keys, ...keys] });
  }

  /** One row for each window and group. */
  aggregate<A extends Readonly<Record<string, Aggregate<unknown>>>>(
    aggregates: (row: RowRef<R>) => A,
  ): Flow<Simplify<W & Pick<R, K> & Aggregated<A>>> {
    return addStep(this.#flow, "aggregate", (input) =>
      aggregateStep(input, this.#groups, withRow(input.columns, aggregates)),
    );
  }

  /** The `count` rows with the largest `by` in each window and group. The earlier row wins a tie; nulls come last. */
  top(count: number, { by }: TopOptions<R>): Flow<Simplify<W & R>> {
    return addStep(this.#flow, "top", (input) => {
      const orderBy = typeof by === "function" ? toNode(withRow(input.columns, by)) : columnNode(input.columns, by);
      return topStep(input, this.#groups, count, orderBy);
    });
  }
}

/** A flow with one more step. The step and its errors are labelled, as in "step 2 (select)". */
function addStep<From, R>(flow: Flow<From>, method: string, build: (input: Step) => Step): Flow<R> {
  return new Flow(() => {
    const input = Flow.planOf(flow);
    const written = stepsOf(input).filter(
      (step) => sourceOf(step) === undefined && step.kind !== "table" && !isWidening(step),
    );
    const label = `step ${written.length + 1} (${method})`;
    return within(label, () => Object.freeze(labelled(build(input), label)));
  });
}

/**
 * One method may make several steps. With `defineAggregate` they are the aggregate and the call that folds its values,
 * and a union has those that widen its inputs.
 */
function labelled(step: Step, label: string): Step {
  if (step.kind === "union") {
    const inputs = step.inputs.map((input) => (isWidening(input) ? labelled(input, label) : input));
    return { ...step, inputs, [place]: { label, id: label } };
  }
  const isFold = step.kind === "call" && step.call.mode === "fold";
  return { ...step, ...(isFold && { input: labelled(step.input, label) }), [place]: { label, id: label } };
}
