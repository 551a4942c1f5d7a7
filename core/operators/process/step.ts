import { z } from "zod";
import { checkName, checkOptions } from "../../base/check-options.ts";
import { invalid } from "../../base/errors.ts";
import { type Columns, type InputRow, type RowOf, schemaOf } from "../../base/schema/column.ts";
import type { Row } from "../../base/schema/values.ts";
import { allTime, type Ranges, since } from "../../base/time/ranges.ts";
import { resultsSource } from "../../catalog/job/result-changes.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import { affectedBy } from "../common/analysis/reach.ts";
import { upstreamJobsOf } from "../common/analysis/tree.ts";
import type { UnaryStep } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/** Runs a plain TypeScript function over each key's rows in time order, with a state for each key. */
export interface ProcessStep extends UnaryStep {
  readonly kind: "process";
  readonly name: string;
  readonly keys: readonly string[];
  readonly onEvent: (record: Row, state: State, emit: (row: unknown) => void) => unknown;
  readonly onTimer?: (timer: Timer<Row>, state: State, emit: (row: unknown) => void) => unknown;
}

/** A timer that has fired. */
export interface Timer<Key = Record<string, unknown>> {
  readonly name: string;
  /** The time that it was set for. */
  readonly at: Date;
  /** The columns of the key that set it. */
  readonly key: Key;
}

/** One key's entries. Values are copied in and out, and may hold JSON, bigints, dates, maps and sets. */
export interface State {
  get<T>(name: string): T | undefined;
  set(name: string, value: unknown): void;
  has(name: string): boolean;
  delete(name: string): void;
  /** Has `onTimer` called at an event time, after the records of that time. It replaces the key's timer of that name. */
  setTimer(name: string, at: Date | number | string): void;
  clearTimer(name: string): void;
}

export interface ProcessOptions<R, C extends Columns, K extends keyof R & string = keyof R & string> {
  /** Leave it out for one state over the whole stream. */
  readonly key?: K | readonly K[];
  /** The columns of the rows that `emit` takes. */
  readonly columns: C;
  /** Called for each of a key's records in time order. If it throws, its writes and rows are discarded. */
  onEvent(record: R, state: State, emit: (row: NoInfer<InputRow<RowOf<C>>>) => void): void;
  /** Called for each timer that is still set when event time passes it. Its rows have the timer's time. */
  onTimer?(timer: Timer<NoInfer<Pick<R, K>>>, state: State, emit: (row: NoInfer<InputRow<RowOf<C>>>) => void): void;
}

const shape = z.strictObject({
  key: z.union([z.string(), z.array(z.string())]).optional(),
  columns: z.looseObject({}),
  onEvent: z.function(),
  onTimer: z.function().optional(),
});

export function processStep<R, C extends Columns>(
  input: Step,
  name: string,
  options: ProcessOptions<R, C>,
): ProcessStep {
  checkOptions(shape, options);
  const keys: string[] = [options.key ?? []].flat();
  for (const key of keys) columnOf(input.columns, key);
  const onEvent = options.onEvent as ProcessStep["onEvent"];
  const onTimer = options.onTimer as ProcessStep["onTimer"];
  if (onTimer) checkSettles(input);
  return {
    kind: "process",
    name: checkName(name, "process step"),
    input,
    keys,
    columns: schemaOf(options.columns),
    onEvent,
    ...(onTimer && { onTimer }),
  };
}

/** A timer fires once the input before it has settled, and some inputs never do. */
function checkSettles(input: Step): void {
  if (unsettledSince(input, 0)[0]?.from !== allTime.from) return;
  throw invalid(
    "Its timers would never fire, since a new record can change its input at any earlier time.",
    'Give it a stream, or windows of one, and not the current rows of a table, totals over all time, or a join that waits "forever" for a later record.',
  );
}

/** The times of a step's rows that can still change, if every stream behind it has the same frontier. */
function unsettledSince(step: Step, frontier: number): Ranges {
  const inSource = (source: string): Ranges => {
    const above = upstreamJobsOf(step).find(({ name }) => resultsSource(name) === source);
    return above ? unsettledSince(above.plan, frontier) : since(frontier);
  };
  return affectedBy(step, inSource, { extents: [] });
}
