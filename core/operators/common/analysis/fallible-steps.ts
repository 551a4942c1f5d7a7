import type { ExprNode } from "../../../plan/expressions/expr-node.ts";
import { canFail } from "../../../plan/expressions/fallible.ts";
import { analysisOf } from "../../analyse.ts";
import type { Step } from "../../step.ts";
import { inputsOf } from "./tree.ts";

/** The expressions that a step computes for each row of its input. */
export function expressionsOf(step: Step): readonly ExprNode[] {
  return analysisOf(step).expressions(step);
}

/** Whether a value can make a reject of one of the step's rows. */
export function isFallible(step: Step): boolean {
  return analysisOf(step).canOverflow(step) || expressionsOf(step).some(canFail);
}

/**
 * Whether a step's SQL has values that are checked only as its rows are read. Whatever reads such rows must read all
 * of them, or a reject would go unnoticed.
 */
export function hasPendingChecks(step: Step): boolean {
  if (analysisOf(step).checksItsInput) return false;
  return isFallible(step) || inputsOf(step).some(hasPendingChecks);
}
