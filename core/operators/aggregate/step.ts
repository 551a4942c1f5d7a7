import { invalid } from "../../base/errors.ts";
import { checkColumnNames } from "../../base/schema/column.ts";
import { mapValues } from "../../base/schema/data-type.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import type { Groups } from "../common/grouping.ts";
import { checkedWindow, windowSchema } from "../common/grouping.ts";
import type { Grouping } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";
import type { AggregateNode, Fold } from "./functions.ts";
import { Aggregate } from "./functions.ts";

/** The key under which a shard's copy of an aggregate says what it is a share of. */
export const shareOf: unique symbol = Symbol("shareOf");

/** Gives one row for each window and group. */
export interface AggregateStep extends Grouping {
  readonly kind: "aggregate";
  readonly aggregates: Readonly<Record<string, AggregateNode>>;
  /** The `condition` picks the shard's groups out of what the `whole` step has saved. */
  readonly [shareOf]?: { readonly whole: AggregateStep; readonly condition: ExprNode };
}

/** A step that has aggregates among its columns. */
export type Aggregating = Extract<Step, Pick<AggregateStep, "aggregates">>;

export function aggregateStep<R>(
  input: Step,
  groups: Groups<R>,
  aggregates: Readonly<Record<string, Aggregate<unknown>>>,
): Step {
  const window = checkedWindow(input, groups) ?? { kind: "all" };
  const nodes = mapValues(aggregates ?? {}, (aggregate, name) => {
    if (aggregate instanceof Aggregate) return aggregate.node;
    throw invalid(
      `Column "${name}" is not an aggregate.`,
      "Use one such as count() or sum(row.amount), or group by it.",
    );
  });
  const { keys } = groups;
  const frame = groups.window ? windowSchema : {};
  checkColumnNames([...Object.keys(frame), ...keys, ...Object.keys(nodes)]);
  const keyColumns = Object.fromEntries(keys.map((key) => [key, columnOf(input.columns, key)]));
  const columns = { ...frame, ...keyColumns, ...mapValues(nodes, ({ type }) => type) };
  return withFolds({ kind: "aggregate", input, window, keys, aggregates: nodes, columns }, aggregates);
}

/** If any aggregates are the user's own, the step collects their values, and a call after it folds those. */
export function withFolds(step: Aggregating, aggregates: Readonly<Record<string, Aggregate<unknown>>>): Step {
  const folds: Record<string, Fold> = {};
  for (const [name, { fold }] of Object.entries(aggregates)) if (fold) folds[name] = fold;
  if (Object.keys(folds).length === 0) return step;
  const finished = { ...step.columns, ...mapValues(folds, (fold) => fold.returns) };
  return { kind: "call", input: step, call: { mode: "fold", folds }, columns: finished };
}
