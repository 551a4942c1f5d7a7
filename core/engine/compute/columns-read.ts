import { remembered } from "../../base/remembered.ts";
import { analysisOf } from "../../operators/analyse.ts";
import { type ColumnUse, wholeColumns } from "../../operators/common/analysis/column-uses.ts";
import { expressionsOf } from "../../operators/common/analysis/fallible-steps.ts";
import { inputsOf, stepsOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { Step } from "../../operators/step.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import type { ColumnsRead } from "../../storage/tasks/task.ts";

/** The columns that an evaluation's rows depend on. A reject shows its whole record, so a search for those needs all. */
export function columnsReadBy({ job, fallbacks }: Pick<Evaluation, "job" | "fallbacks">): ColumnsRead {
  return fallbacks.guardsValues ? new Map() : columnsReadByPlan(job.plan);
}

const columnsReadByPlan = remembered((plan: Step): ColumnsRead => {
  const used = new Map([[plan, allColumnsOf(plan)]]);
  const read = new Map<string, ReadonlySet<string>>();
  // In this order, a step comes after all those that read it.
  for (const step of stepsOf(plan).toReversed()) {
    const uses = used.get(step) ?? [];
    if (step.kind === "scan")
      read.set(step.stream.name, new Set([...(read.get(step.stream.name) ?? []), ...uses.map(([column]) => column)]));
    for (const [input, some] of usesOfInputs(step, uses)) used.set(input, [...(used.get(input) ?? []), ...some]);
  }
  return read;
});

/** What a step uses of each input is what it asks for when it is pruned. An input that it doesn't prune is used whole. */
function usesOfInputs(step: Step, uses: readonly ColumnUse[]): [Step, ColumnUse[]][] {
  const asked = new Map<Step, ColumnUse[]>();
  const forUses = (input: Step, some: readonly ColumnUse[]): Step => {
    asked.set(input, [...(asked.get(input) ?? []), ...some]);
    return input;
  };
  const forAllColumns = (input: Step): Step => forUses(input, allColumnsOf(input));
  if (!expressionsOf(step).some(hasTemplate))
    analysisOf(step).prune(step, uses, { forUses, forAllColumns, keepShared: (same) => same });
  return inputsOf(step).map((input) => [input, asked.get(input) ?? allColumnsOf(input)]);
}

/** The text of a user's `sql` template can name any column. */
function hasTemplate(expr: ExprNode): boolean {
  if (expr.kind === "column" || expr.kind === "literal") return false;
  return (expr.kind === "sql" && !expr.isOurs) || expr.args.some(hasTemplate);
}

function allColumnsOf(step: Step): ColumnUse[] {
  return wholeColumns(Object.keys(step.columns));
}
