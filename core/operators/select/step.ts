import { invalid } from "../../base/errors.ts";
import { checkColumnNames } from "../../base/schema/column.ts";
import { describeType, mapValues, type Schema, sameType, typeIn } from "../../base/schema/data-type.ts";
import { type Duration, parseDuration } from "../../base/time/duration.ts";
import { conditionNode, toNode } from "../../plan/expressions/expr-node.ts";
import { columnNode, columnOf } from "../../plan/expressions/row-ref.ts";
import type { Call, Step } from "../step.ts";

export function whereStep(input: Step, condition: unknown): Step {
  return { kind: "where", input, condition: conditionNode(condition, "where"), columns: input.columns };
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

export function callStep(input: Step, mode: Exclude<Call["mode"], "fold">, columns: Schema, fn: unknown): Step {
  if (typeof fn === "function") return { kind: "call", input, columns, call: { mode, fn } as Call };
  throw invalid("It was given no function.", `Call it as ${mode}(${mode === "filter" ? "" : "columns, "}fn).`);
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

export function distinctStep(input: Step, by: string | readonly string[], within: Duration): Step {
  const keys = [by ?? []].flat();
  if (keys.length === 0) throw invalid('"by" names no columns.', "Name the columns that make two records the same.");
  for (const key of keys) columnOf(input.columns, key);
  return { kind: "distinct", input, keys, withinMs: parseDuration(within, '"within"'), columns: input.columns };
}
