import type { KeyTest } from "../../../catalog/stream/key-bounds.ts";
import type { ExprNode } from "../../../plan/expressions/expr-node.ts";
import { canFail } from "../../../plan/expressions/fallible.ts";
import type { Step } from "../../step.ts";

/**
 * The tests that a step's input rows must pass, if its own rows are wanted only where they pass `wanted`. They let a scan
 * skip files. None goes below a step that can fail, whose rejects would then depend on which files were skipped.
 */
export function keyTestsBelow(step: Step, wanted: readonly KeyTest[]): readonly KeyTest[] {
  if (step.kind === "union") return wanted;
  if (step.kind === "where") return canFail(step.condition) ? [] : [...wanted, ...keyTestsIn(step.condition)];
  if (step.kind !== "select" || Object.values(step.values).some(canFail)) return [];
  return wanted.flatMap(({ column, values }) => {
    const value = step.values[column];
    return value?.kind === "column" ? [{ column: value.name, values }] : [];
  });
}

function keyTestsIn(condition: ExprNode): KeyTest[] {
  if (condition.kind !== "call") return [];
  const { operator, args } = condition;
  if (operator === "and") return args.flatMap(keyTestsIn);
  const [column, ...values] = args;
  return column && (operator === "eq" || operator === "isIn") ? keyTestOf(column, values) : [];
}

/** The test that a column equals one of some values, if they are all literals that its bounds can be compared with. */
export function keyTestOf(column: ExprNode, values: readonly ExprNode[]): KeyTest[] {
  const texts = values.flatMap((value) =>
    value.kind === "literal" && value.text !== null && isComparable(column, value, value.text) ? [value.text] : [],
  );
  return column.kind === "column" && texts.length === values.length ? [{ column: column.name, values: texts }] : [];
}

/** A bigint beside a float is rounded to one, so it can equal a number that is outside its bounds. */
function isComparable(column: ExprNode, value: ExprNode, text: string): boolean {
  if (column.type.kind === "string") return value.type.kind === "string";
  const isWhole = (expr: ExprNode): boolean => expr.type.kind === "int" || expr.type.kind === "bigint";
  const isExact = isWhole(value) || (column.type.kind === "int" && value.type.kind === "float");
  return isWhole(column) && isExact && /^-?\d+$/.test(text);
}
