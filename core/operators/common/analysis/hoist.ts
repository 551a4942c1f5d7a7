import type { Schema } from "../../../base/schema/data-type.ts";
import type { ExprNode } from "../../../plan/expressions/expr-node.ts";
import type { SelectStep } from "../../select/step.ts";

// An expression that can fail is hoisted out of `aggregate` or `top`, into a `select` just before that step. Only steps
// that work row by row then have to set a record aside.

/** Makes the `select` that gives a step's input some more columns. Its rejects are listed under that step. */
export type ExtendInput = (added: Readonly<Record<string, ExprNode>>) => SelectStep;

/** An int that never reaches JavaScript may use all 64 bits. */
export function widened(expr: ExprNode): ExprNode {
  return expr.type.kind === "int" ? { ...expr, type: { ...expr.type, kind: "bigint" } } : expr;
}

/** A name for a hoisted column. DuckDB ignores case, so it must differ from the others in more than that. */
export function unusedName(columns: Schema, wanted: string): string {
  const isTaken = Object.keys(columns).some((name) => name.toLowerCase() === wanted.toLowerCase());
  return isTaken ? unusedName(columns, `${wanted}'`) : wanted;
}
