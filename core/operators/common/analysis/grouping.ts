import { invalid } from "../../../base/errors.ts";
import { checkColumnNames } from "../../../base/schema/column.ts";
import { isScalar, mapValues, type Schema, typeIn } from "../../../base/schema/data-type.ts";
import { type ExprNode, plain } from "../../../plan/expressions/expr-node.ts";
import { columnOf } from "../../../plan/expressions/row-ref.ts";
import type { Window } from "../../../plan/windows.ts";
import { Aggregate } from "../../aggregate/functions.ts";
import { coversAllTime, type Fold, type Step, type TopStep } from "../../step.ts";

/** What `window` and `groupBy` have said so far. */
export interface Groups {
  readonly window?: Window;
  readonly keys: readonly string[];
}

const windowColumns: Schema = { windowStart: plain("timestamp"), windowEnd: plain("timestamp") };

function checkGroups(input: Step, { window, keys }: Groups): void {
  for (const key of keys) columnOf(input.columns, key);
  if (window !== undefined && typeof window.kind !== "string") {
    throw invalid(`${JSON.stringify(window)} is not a window.`, 'Use one such as tumbling("1h").');
  }
  if (window !== undefined && coversAllTime(input)) {
    throw invalid(
      "These rows cover all time, so no window can hold them.",
      "Give the earlier aggregate or top a window too.",
    );
  }
}

export function aggregateStep(
  input: Step,
  groups: Groups,
  aggregates: Readonly<Record<string, Aggregate<unknown>>>,
): Step {
  checkGroups(input, groups);
  const nodes = mapValues(aggregates ?? {}, (aggregate, name) => {
    if (aggregate instanceof Aggregate) return aggregate.node;
    throw invalid(
      `Column "${name}" is not an aggregate.`,
      "Use one such as count() or sum(row.amount), or group by it.",
    );
  });
  const { window = { kind: "all" }, keys } = groups;
  const frame = groups.window ? windowColumns : {};
  checkColumnNames([...Object.keys(frame), ...keys, ...Object.keys(nodes)]);
  const keyColumns = Object.fromEntries(keys.map((key) => [key, columnOf(input.columns, key)]));
  const columns = { ...frame, ...keyColumns, ...mapValues(nodes, ({ type }) => type) };
  const step: Step = { kind: "aggregate", input, window, keys, aggregates: nodes, columns };
  const folds: Record<string, Fold> = {};
  for (const [name, { fold }] of Object.entries(aggregates)) if (fold) folds[name] = fold;
  if (Object.keys(folds).length === 0) return step;
  const finished = { ...columns, ...mapValues(folds, (fold) => fold.returns) };
  return { kind: "call", input: step, call: { mode: "fold", folds }, columns: finished };
}

export function topStep(input: Step, groups: Groups, count: number, by: ExprNode): TopStep {
  checkGroups(input, groups);
  if (!Number.isSafeInteger(count) || count < 1)
    throw invalid(`top was asked for ${count} rows.`, "Ask for one or more.");
  if (!isScalar(by.type)) throw invalid("top can't order by a struct, list or JSON.", "Use a plain column.");
  const window = groups.window ?? { kind: typeIn(input.columns, "windowStart") ? "own" : "all" };
  const columns = groups.window ? { ...windowColumns, ...input.columns, ...windowColumns } : input.columns;
  checkColumnNames(Object.keys(columns));
  return { kind: "top", input, window, keys: groups.keys, count, by, columns };
}
