import { invalid } from "../../base/errors.ts";
import { describeType, mapValues, sameType, typeIn } from "../../base/schema/data-type.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import type { StepBase } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/** The rows of several inputs that have the same columns. */
export interface UnionStep extends StepBase {
  readonly kind: "union";
  readonly inputs: readonly Step[];
}

export function unionStep(first: Step, others: readonly Step[]): Step {
  const inputs = [first, ...others];
  for (const name of new Set(inputs.flatMap((input) => Object.keys(input.columns)))) {
    const types = inputs.map((input) => typeIn(input.columns, name));
    if (types.every((type) => type && types[0] && sameType(type, types[0]))) continue;
    const found = types.map((type) => (type ? describeType(type) : "missing")).join(" and ");
    throw invalid(
      `Column "${name}" differs among the flows: ${found}.`,
      "Give them the same columns first, with select.",
    );
  }
  const nullable = (name: string): boolean => inputs.some((input) => columnOf(input.columns, name).nullable);
  return {
    kind: "union",
    inputs,
    columns: mapValues(first.columns, (type, name) => ({ ...type, nullable: nullable(name) })),
  };
}
