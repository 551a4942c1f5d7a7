import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import { conditionNode } from "../../plan/expressions/expr-node.ts";
import type { UnaryStep } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/** Keeps the rows for which a condition is true. */
export interface WhereStep extends UnaryStep {
  readonly kind: "where";
  readonly condition: ExprNode;
}

export function whereStep(input: Step, condition: unknown): Step {
  return { kind: "where", input, condition: conditionNode(condition, "where"), columns: input.columns };
}
