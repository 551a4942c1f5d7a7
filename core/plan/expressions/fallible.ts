import { sameType } from "../../base/schema/data-type.ts";
import type { AggregateNode } from "../../operators/aggregate/functions.ts";
import { inputsOf, type Step } from "../../operators/step.ts";
import type { ExprNode } from "./expr-node.ts";

/** Whether an expression has a user's `sql` template in it. */
export function hasTemplate(expr: ExprNode): boolean {
  if (expr.kind === "sql" && !expr.isOurs) return true;
  return "args" in expr && expr.args.some(hasTemplate);
}

/** Whether some record could make an expression fail, as two large ints do when they are multiplied. */
export function canFail(expr: ExprNode): boolean {
  if (expr.kind === "column" || expr.kind === "literal") return false;
  if (expr.args.some(canFail)) return true;
  if (expr.kind === "sql") return !expr.isOurs;
  const { operator, args, type } = expr;
  if (type.kind === "float" || operator === "convert" || operator === "field") return false;
  if (operator === "add" || operator === "sub" || operator === "mul" || operator === "round") return true;
  // The lowest bigint has no opposite, and a decimal that is rounded up can gain a digit.
  if (operator === "abs" || operator === "mod" || operator === "floor" || operator === "ceil")
    return type.kind !== "int";
  // To meet a decimal of another scale, a number is converted, and may not fit.
  const decimal = args.find((arg) => arg.type.kind === "decimal");
  return decimal !== undefined && args.some((arg) => arg.type.kind !== "boolean" && !sameType(arg.type, decimal.type));
}

/** Whether an aggregate's result can be too large for its type. */
export function canOverflow({ fn, type }: AggregateNode): boolean {
  return fn === "sum" && type.kind !== "float";
}

/** The expressions that a step computes for each row of its input. */
export function expressionsOf(step: Step): readonly ExprNode[] {
  switch (step.kind) {
    case "where":
      return [step.condition];
    case "select":
      return Object.values(step.values);
    case "aggregate":
      return Object.values(step.aggregates).flatMap(({ arg }) => arg ?? []);
    case "top":
      return [step.by];
    case "scan":
    case "call":
    case "union":
    case "distinct":
    case "join":
    case "process":
      return [];
  }
}

/** Whether a value can make a reject of one of the step's rows. */
export function isFallible(step: Step): boolean {
  if (step.kind === "aggregate" && Object.values(step.aggregates).some(canOverflow)) return true;
  return expressionsOf(step).some(canFail);
}

/**
 * Whether a step's SQL has values that are checked only as its rows are read. Whatever reads such rows must read all
 * of them, or a reject would go unnoticed. Joins and plain TypeScript steps have done so with their own input.
 */
export function hasPendingChecks(step: Step): boolean {
  if (step.kind === "join" || step.kind === "call" || step.kind === "process") return false;
  return isFallible(step) || inputsOf(step).some(hasPendingChecks);
}
