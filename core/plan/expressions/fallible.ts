import { sameType } from "../../base/schema/data-type.ts";
import type { ExprNode, Operator } from "./expr-node.ts";
import { mayNotFit } from "./widening.ts";

/** Whether an expression has a user's `sql` template in it. */
export function hasTemplate(expr: ExprNode): boolean {
  if (expr.kind === "sql" && !expr.isOurs) return true;
  return "args" in expr && expr.args.some(hasTemplate);
}

/** The first call of one of some operators in an expression, outermost first. */
export function findCall(expr: ExprNode, ...wanted: Operator[]): ExprNode | undefined {
  if (expr.kind === "call" && wanted.includes(expr.operator)) return expr;
  return "args" in expr ? expr.args.map((arg) => findCall(arg, ...wanted)).find(Boolean) : undefined;
}

/** Whether some record could make an expression fail, as two large ints do when they are multiplied. */
export function canFail(expr: ExprNode): boolean {
  if (expr.kind === "column" || expr.kind === "literal") return false;
  if (expr.args.some(canFail)) return true;
  if (expr.kind === "sql") return !expr.isOurs;
  const { operator, args, type } = expr;
  if (operator === "zone" || operator === "as" || operator === "divExactly") return true;
  if (operator === "toDecimal" || operator === "widen") return args.some((arg) => mayNotFit(arg.type, type));
  if (operator === "neg") return type.kind === "bigint";
  if (operator === "listContains") return false;
  if (type.kind === "float" || operator === "convert" || operator === "field") return false;
  if (operator === "add" || operator === "sub" || operator === "mul" || operator === "round") return true;
  // The lowest bigint has no opposite, and a decimal that is rounded up can gain a digit.
  if (operator === "abs" || operator === "mod" || operator === "floor" || operator === "ceil")
    return type.kind !== "int";
  // To meet a decimal of another scale, a number is converted, and may not fit.
  const decimal = args.find((arg) => arg.type.kind === "decimal");
  return decimal !== undefined && args.some((arg) => arg.type.kind !== "boolean" && !sameType(arg.type, decimal.type));
}
