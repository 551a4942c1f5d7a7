import { invalid } from "../../base/errors.ts";
import {
  type DataType,
  describeType,
  isNumeric,
  mapValues,
  type Schema,
  sameType,
  typeIn,
} from "../../base/schema/data-type.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import { columnNode } from "../../plan/expressions/row-ref.ts";
import { isBareNull, widenNode, widerType } from "../../plan/expressions/widening.ts";
import type { StepBase } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/** The rows of several inputs that have the same columns. */
export interface UnionStep extends StepBase {
  readonly kind: "union";
  readonly inputs: readonly Step[];
}

/** An input with a narrower type than another's gets a `select` that widens it. */
export function unionStep(first: Step, others: readonly Step[]): Step {
  const inputs = [first, ...others];
  const names = new Set(inputs.flatMap((input) => Object.keys(input.columns)));
  const columns = Object.fromEntries([...names].map((name) => [name, unitedType(name, inputs)]));
  return { kind: "union", inputs: inputs.map((input) => widenedInput(input, columns)), columns };
}

/** Whether a step is one that `unionStep` added, and not one that the user wrote. */
export function isWidening(step: Step): boolean {
  const isWidened = (value: ExprNode): boolean => value.kind === "call" && value.operator === "widen";
  return step.kind === "select" && Object.values(step.values).some(isWidened);
}

function unitedType(name: string, inputs: readonly Step[]): DataType {
  if (inputs.some((input) => !typeIn(input.columns, name))) throw mismatch(name, inputs);
  const values = inputs.map((input) => valueIn(input, name));
  const nullable = values.some(({ type }) => type.nullable);
  const { type: firstType } = values[0] as ExprNode;
  // Where the types agree, the first is taken as it is, since its nested fields are part of existing jobs' versions.
  if (values.every(({ type }) => sameType(type, firstType))) return { ...firstType, nullable };
  const [one = firstType, ...others] = values.filter((value) => !isBareNull(value)).map(({ type }) => type);
  const widest = others.reduce<DataType | undefined>((wide, type) => wide && widerType(wide, type), one);
  if (!widest) throw mismatch(name, inputs);
  return { ...widest, nullable };
}

/** An input's column, or the bare null that the input has just given it, which can be of any type. */
function valueIn(input: Step, name: string): ExprNode {
  const given = input.kind === "select" ? input.values[name] : undefined;
  return given && isBareNull(given) ? given : columnNode(input.columns, name);
}

function widenedInput(input: Step, columns: Schema): Step {
  const values = mapValues(columns, (type, name) => {
    const column = columnNode(input.columns, name);
    return sameType(column.type, type) ? column : widenNode(valueIn(input, name), type);
  });
  const select: Step = { kind: "select", input, values, columns: mapValues(values, ({ type }) => type) };
  return isWidening(select) ? select : input;
}

function mismatch(name: string, inputs: readonly Step[]): Error {
  const types = inputs.map((input) => typeIn(input.columns, name));
  const found = types.map((type) => (type ? describeType(type) : "missing")).join(" and ");
  return invalid(
    `Column "${name}" differs among the flows: ${found}.`,
    types.every((type) => type && isNumeric(type))
      ? "A float would round the others' values. Convert one first, with .toDecimal(precision, scale) or .toFloat()."
      : "Give them the same columns first, with select.",
  );
}
