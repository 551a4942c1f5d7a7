import { limits } from "../../../base/limits.ts";
import type { MemoryBudget } from "../../../storage/memory-budget.ts";
import { analysisOf } from "../../analyse.ts";
import type { Step } from "../../step.ts";
import { inputsOf, stepsOf } from "./tree.ts";

/** Whether reading a step's rows a second time costs less than keeping them in a table. */
export function isCheapToRepeat(step: Step): boolean {
  const { isStateful, runsUserCode } = analysisOf(step);
  // What a user's function gave is in a table already.
  return !isStateful && (runsUserCode || inputsOf(step).every(isCheapToRepeat));
}

/** The input rows to take in one piece of bulk work: few enough that a step which holds its input seldom spills. */
export function bulkRowsOf(plan: Step, memory: MemoryBudget): number {
  const materialises = stepsOf(plan).some((step) => analysisOf(step).materialisesInput(step));
  return materialises
    ? Math.min(memory.queryBytes / limits.materialisedRowBytes, limits.bulkRowsMax)
    : limits.bulkRowsMax;
}
