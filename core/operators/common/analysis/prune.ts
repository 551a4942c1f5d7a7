import { analysisOf } from "../../analyse.ts";
import type { Pruner } from "../../operator.ts";
import type { Step } from "../../step.ts";
import { wholeColumns } from "./column-uses.ts";
import { withInputs } from "./tree.ts";

/**
 * Narrows each join's inputs to the columns that later steps read. DuckDB can't see through a nullable struct to do
 * that itself, and a live join would keep every column of every waiting record.
 */
export function prune(plan: Step): Step {
  // A step that two others read in full is pruned once, so that it is still one step.
  const prunedInFull = new Map<Step, Step>();
  const once = (step: Step, make: () => Step): Step => {
    const pruned = prunedInFull.get(step) ?? make();
    prunedInFull.set(step, pruned);
    return pruned;
  };
  const forAllColumns = (step: Step): Step =>
    once(step, () => pruner.forUses(step, wholeColumns(Object.keys(step.columns))));
  const pruner: Pruner = {
    forUses: (step, uses) => analysisOf(step).prune(step, uses, pruner),
    forAllColumns,
    keepShared: (step) => once(step, () => withInputs(step, forAllColumns)),
  };
  return forAllColumns(plan);
}
