import { z } from "zod";
import { checkOptions } from "../../base/check-options.ts";
import { invalid } from "../../base/errors.ts";
import { checkColumnNames } from "../../base/schema/column.ts";
import { mapValues } from "../../base/schema/data-type.ts";
import type { CheckedDuration } from "../../base/time/checked-duration.ts";
import { type Duration, foreverMs, parsePositiveDuration } from "../../base/time/duration.ts";
import type { Typed } from "../../plan/expressions/expr.ts";
import { type ExprNode, toNode } from "../../plan/expressions/expr-node.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import { Aggregate, type AggregateNode } from "../aggregate/functions.ts";
import { type AggregateStep, withFolds } from "../aggregate/step.ts";
import { coversAllTime } from "../common/analysis/output-windows.ts";
import type { KeyedStep } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/**
 * Adds columns to each row, from its frame. A row's frame is the rows of its key that are less than `withinMs` older, in
 * event order, up to the row itself.
 */
export interface OverStep extends KeyedStep {
  readonly kind: "over";
  readonly withinMs: number;
  readonly aggregates: Readonly<Record<string, AggregateNode>>;
  /** The columns that have a value of the frame's last row but one. */
  readonly previous: Readonly<Record<string, ExprNode>>;
}

/** A value of the row before, for `over`. */
export class Previous<T> {
  /** Carries the value's type for the compiler. It is never set. */
  declare readonly value?: T;
  /** @internal */
  readonly arg: ExprNode;

  /** @internal */
  constructor(arg: ExprNode) {
    this.arg = arg;
  }
}

/** In `over`, the value in the row before this one. It is null if there is no such row `within` reach. */
export function previous<T>(value: Typed<T>): Previous<T | null> {
  return new Previous(toNode(value));
}

export type OverValues = Readonly<Record<string, Aggregate<unknown> | Previous<unknown>>>;

export interface OverOptions<Name extends string, D extends Duration = Duration> {
  /** The columns of the key. With none, all rows have one key. */
  readonly by?: Name | readonly Name[];
  /** Rows count while they are less than this much older. By default they count for ever. */
  readonly within?: CheckedDuration<D, "forever">;
}

const shape = z.strictObject({
  by: z.union([z.string(), z.array(z.string())], { error: "expected a column's name, or a list of them" }).optional(),
  within: z.unknown().optional(),
});

/** `valuesOf` is called only once the options are known to be right, so that options that were left out are named. */
export function overStep(input: Step, options: OverOptions<string>, valuesOf: () => OverValues): Step {
  checkOptions(shape, options);
  const { by = [], within = "forever" } = options;
  const keys = [...new Set([by].flat())];
  for (const key of keys) columnOf(input.columns, key);
  const withinMs = within === "forever" ? foreverMs : parsePositiveDuration(within, '"within"');
  if (coversAllTime(input)) {
    throw invalid(
      "These rows cover all time, so none comes before another.",
      "Give the earlier aggregate or top a window.",
    );
  }

  const values = valuesOf() ?? {};
  checkColumnNames(Object.keys(values));
  const aggregates: Record<string, Aggregate<unknown>> = {};
  const previous: Record<string, ExprNode> = {};
  for (const [name, value] of Object.entries(values)) {
    if (value instanceof Aggregate) aggregates[name] = value;
    else if (value instanceof Previous) previous[name] = value.arg;
    else
      throw invalid(
        `Column "${name}" is neither an aggregate nor previous.`,
        "Use one such as count(), sum(row.amount) or previous(row.amount), and compute from those afterwards, with extend.",
      );
  }
  const added = mapValues(values, (value) =>
    value instanceof Aggregate ? value.node.type : { ...value.arg.type, nullable: true },
  );
  const columns = { ...input.columns, ...added };
  checkColumnNames(Object.keys(columns));
  const nodes = mapValues(aggregates, ({ node }) => node);
  return withFolds({ kind: "over", input, keys, withinMs, aggregates: nodes, previous, columns }, aggregates);
}

/** Whether frames only grow. A frame that has a duration moves instead. */
export function isRunning({ withinMs }: OverStep): boolean {
  return withinMs === foreverMs;
}

/** The step that would aggregate all of each key's rows. `over` borrows its accumulators and its partials. */
export function aggregateOfKeys({ input, keys }: OverStep, nodes: readonly AggregateNode[]): AggregateStep {
  const aggregates = Object.fromEntries(nodes.map((node, at) => [`_a${at}`, node]));
  const keyColumns = Object.fromEntries(keys.map((key) => [key, columnOf(input.columns, key)]));
  const columns = { ...keyColumns, ...mapValues(aggregates, ({ type }) => type) };
  return { kind: "aggregate", input, window: { kind: "all" }, keys, aggregates, columns };
}
