import type { ExprNode } from "../../../plan/expressions/expr-node.ts";

/** Something that a later step reads: a whole column, or one field of a struct column. */
export type ColumnUse = readonly [column: string, field?: string];

export function wholeColumns(names: readonly string[]): ColumnUse[] {
  return names.map((name) => [name]);
}

/** The entries of a record, by column name, that are used. */
export function usedOnly<T>(record: Readonly<Record<string, T>>, uses: readonly ColumnUse[]): Record<string, T> {
  return Object.fromEntries(Object.entries(record).filter(([name]) => uses.some(([column]) => column === name)));
}

export function usesOf(expr: ExprNode): ColumnUse[] {
  if (expr.kind === "column") return [[expr.name]];
  if (expr.kind === "literal") return [];
  const [owner, field] = expr.kind === "call" && expr.operator === "field" ? expr.args : [];
  if (owner?.kind === "column" && field?.kind === "literal" && field.text !== null) return [[owner.name, field.text]];
  return expr.args.flatMap(usesOf);
}
