import { mapValues, type Schema } from "../../../base/schema/data-type.ts";
import type { ExprNode } from "../../../plan/expressions/expr-node.ts";
import { canFail, isFallible } from "../../../plan/expressions/fallible.ts";
import { columnNode } from "../../../plan/expressions/row-ref.ts";
import type { AggregateNode } from "../../aggregate/functions.ts";
import {
  type AggregateStep,
  place,
  placeOf,
  type SelectStep,
  type Step,
  type TopStep,
  withInputs,
} from "../../step.ts";
import { planText } from "./plan-text.ts";

/** Aggregates whose result is of their argument's own type. */
const keepingType: readonly AggregateNode["fn"][] = [
  "sum",
  "min",
  "max",
  "first",
  "last",
  "nthLargest",
  "nthSmallest",
  "collect",
];

/**
 * Readies a plan for bad values. An argument of `aggregate` or `top` that can fail moves into a `select` just before
 * that step, so that only steps which work row by row have to set a record aside. Each step that can reject a row
 * also gets an id of its own, since two branches may both have a "step 1 (where)".
 */
export function prepareChecks(plan: Step): Step {
  const prepared = new Map<Step, Step>();
  const textsByLabel = new Map<string, string[]>();

  const identified = <S extends Step>(step: S): S => {
    if (!isFallible(step)) return step;
    const { label } = placeOf(step);
    const texts = [...new Set([...(textsByLabel.get(label) ?? []), planText(step)])];
    textsByLabel.set(label, texts);
    return { ...step, [place]: { label, id: `${label} ${texts.indexOf(planText(step))}` } };
  };

  const prepare = (step: Step): Step => {
    const known = prepared.get(step);
    if (known) return known;
    let own = withInputs(step, prepare);
    if (own.kind === "aggregate") own = withArgumentsMoved(own, identified);
    if (own.kind === "top") own = withOrderMoved(own, identified);
    const done = identified(own);
    prepared.set(step, done);
    return done;
  };

  return prepare(plan);
}

type Identify = (step: SelectStep) => SelectStep;

function withArgumentsMoved(step: AggregateStep, identified: Identify): AggregateStep {
  const moved: Record<string, ExprNode> = {};
  const aggregates = mapValues(step.aggregates, (aggregate, name): AggregateNode => {
    const { fn, arg } = aggregate;
    if (!arg || !canFail(arg)) return aggregate;
    const column = unusedName(step.input.columns, `argument of ${name}`);
    const value = keepingType.includes(fn) ? arg : widened(arg);
    moved[column] = value;
    return { ...aggregate, arg: { kind: "column", name: column, type: value.type } };
  });
  if (Object.keys(moved).length === 0) return step;
  return { ...step, aggregates, input: identified(extended(step, moved)) };
}

function withOrderMoved(step: TopStep, identified: Identify): TopStep {
  if (!canFail(step.by)) return step;
  const column = unusedName(step.input.columns, "order of top");
  const input = identified(extended(step, { [column]: widened(step.by) }));
  return { ...step, input, by: columnNode(input.columns, column) };
}

/** A step's input with more columns. Its rejects are listed under that step. */
function extended(step: AggregateStep | TopStep, added: Readonly<Record<string, ExprNode>>): SelectStep {
  const { input } = step;
  const values = { ...mapValues(input.columns, (_, name) => columnNode(input.columns, name)), ...added };
  return { kind: "select", input, values, columns: mapValues(values, ({ type }) => type), [place]: placeOf(step) };
}

/** An int that never reaches JavaScript may use all 64 bits. */
function widened(expr: ExprNode): ExprNode {
  return expr.type.kind === "int" ? { ...expr, type: { ...expr.type, kind: "bigint" } } : expr;
}

function unusedName(columns: Schema, wanted: string): string {
  const isTaken = Object.keys(columns).some((name) => name.toLowerCase() === wanted.toLowerCase());
  return isTaken ? unusedName(columns, `${wanted}'`) : wanted;
}
