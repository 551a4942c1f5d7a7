import { checkColumnNames } from "../../base/schema/column.ts";
import { mapValues, type Schema } from "../../base/schema/data-type.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import { toNode } from "../../plan/expressions/expr-node.ts";
import { columnNode } from "../../plan/expressions/row-ref.ts";
import type { UnaryStep } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/** Computes each output row from one input row. Both `select` and `extend` make one. */
export interface SelectStep extends UnaryStep {
  readonly kind: "select";
  readonly values: Readonly<Record<string, ExprNode>>;
}

/** `kept` are the input's columns that carry over beside the given ones. */
export function selectStep(input: Step, kept: Schema, given: Readonly<Record<string, unknown>>): Step {
  const values = {
    ...mapValues(kept, (_, name) => columnNode(kept, name)),
    ...mapValues(given ?? {}, (value) => toNode(value)),
  };
  checkColumnNames(Object.keys(values));
  return { kind: "select", input, values, columns: mapValues(values, ({ type }) => type) };
}
