import { invalid } from "../base/errors.ts";
import { checkColumnNames } from "../base/schema/column.ts";
import { type DataType, describeType, mapValues, type Schema, sameType, typeIn } from "../base/schema/data-type.ts";
import type { Step } from "../operators/step.ts";
import type { ExprNode } from "../plan/expressions/expr-node.ts";
import { columnOf } from "../plan/expressions/row-ref.ts";
import type { AnswerOf, Chain } from "./messages.ts";

/**
 * A `sql` template is code, so it is never sent to another site. Nor is the check of a row's zone, since that site may
 * know zones that this one doesn't.
 */
export function isPlainData(expr: ExprNode): boolean {
  if (expr.kind !== "call") return expr.kind !== "sql";
  if (expr.operator === "zone" || (expr.operator === "as" && hasTimeOptions(expr.type))) return false;
  return expr.args.every(isPlainData);
}

/** A type is sent without the options of its timestamps, so another site would read JSON's times differently. */
function hasTimeOptions(type: DataType): boolean {
  if (type.kind === "list") return hasTimeOptions(type.item);
  if (type.kind === "struct") return Object.values(type.fields).some(hasTimeOptions);
  return type.kind === "timestamp" && (type.unit ?? type.format ?? type.zone) !== undefined;
}

/** The filters and choices of columns at the top of a plan that another site can apply, and what is under them. */
export function chainOf(step: Step): { base: Step; steps: Chain } {
  const own = linkOf(step);
  if (!own || !("input" in step)) return { base: step, steps: [] };
  const { base, steps } = chainOf(step.input);
  return { base, steps: [...steps, own] };
}

/** A step as it is sent to another site, if it can be. */
function linkOf(step: Step): Chain[number] | undefined {
  if (step.kind === "where" && isPlainData(step.condition)) return { where: step.condition };
  if (step.kind === "select" && Object.values(step.values).every(isPlainData)) return { select: step.values };
  return undefined;
}

/** The reverse of `chainOf`: puts steps that another site sent on top of a plan, and checks their columns. */
export function withChain(base: Step, steps: Chain): Step {
  return steps.reduce((input: Step, step): Step => {
    if ("where" in step)
      return { kind: "where", input, condition: checked(step.where, input.columns), columns: input.columns };
    checkColumnNames(Object.keys(step.select));
    const values = mapValues(step.select, (value) => checked(value, input.columns));
    return { kind: "select", input, values, columns: mapValues(values, ({ type }) => type) };
  }, base);
}

/** An expression that came from outside may name only the columns that its input has. */
export function checked(expr: ExprNode, columns: Schema): ExprNode {
  if (expr.kind === "column") columnOf(columns, expr.name);
  if (expr.kind === "call") for (const arg of expr.args) checked(arg, columns);
  return expr;
}

/** Refuses an export that lacks a wanted column, or has it as something else. */
export function checkAgreement(
  what: string,
  wanted: { columns: Schema; time?: string },
  found: Pick<AnswerOf<"describe">, "columns" | "time">,
): void {
  const remedy = "Have that site map its export to the agreed columns, with select, or change the columns here.";
  for (const [name, type] of Object.entries(wanted.columns)) {
    const there = typeIn(found.columns, name);
    if (!there) throw invalid(`${what} has no column "${name}".`, remedy);
    if (sameType(type, there) && (type.nullable || !there.nullable)) continue;
    const spell = (of: typeof type): string => `${of.nullable ? "nullable " : ""}${describeType(of)}`;
    throw invalid(`In ${what}, column "${name}" is ${spell(there)}, and not ${spell(type)}.`, remedy);
  }
  if (wanted.time && found.time !== null && found.time !== wanted.time)
    throw invalid(`In ${what}, the event time is column "${found.time}", and not "${wanted.time}".`, remedy);
}
