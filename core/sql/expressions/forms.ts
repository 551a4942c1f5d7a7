import type { Value } from "../../base/live/values.ts";
import type { DataType } from "../../base/schema/data-type.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";

/** Computes a value from the values of one row. */
export type LiveExpr = (values: readonly Value[]) => Value;

/**
 * What a live form throws for a row whose value it isn't sure of. The SQL form then gives the value, or the reject and
 * its reason. There is only one of these, since making an error costs a stack trace.
 */
export const needsSql: Error = new Error("This row must be computed by DuckDB.");

export type Call = Extract<ExprNode, { kind: "call" }>;

/** A compiled argument of a call. */
export interface Operand {
  readonly type: DataType;
  readonly live: LiveExpr;
  /** Its value, if that is the same for every row. */
  readonly constant?: Value;
}

/** A call's arguments. The builders have given each operator as many as it takes, so its forms needn't count them. */
export type Args<T> = readonly [T, T, T, ...T[]];

export function argsOf<T>(args: readonly T[]): Args<T> {
  return args as Args<T>;
}

/**
 * An operator's two forms. For every row, the live form gives exactly what the SQL form gives, or throws `needsSql`. It
 * must throw wherever the SQL form fails.
 */
export interface OperatorForms {
  sql(args: Args<string>, call: Call, sqlOf: (expr: ExprNode) => string): string;
  /** Undefined if this call has no live form. */
  live(args: Args<Operand>, call: Call): LiveExpr | undefined;
}

/** A function of one value, which gives null for null. */
export function unary<A extends Value>(operand: LiveExpr | undefined, compute: (a: A) => Value): LiveExpr | undefined {
  if (!operand) return undefined;
  return (values) => {
    const a = operand(values);
    return a === null ? null : compute(a as A);
  };
}

/** A function of two values, which gives null if either is null. As in DuckDB, one can fail though the other is null. */
export function binary<A extends Value>(
  left: LiveExpr | undefined,
  right: LiveExpr | undefined,
  compute: (a: A, b: A) => Value,
): LiveExpr | undefined {
  if (!left || !right) return undefined;
  return (values) => {
    const a = left(values);
    const b = right(values);
    return a === null || b === null ? null : compute(a as A, b as A);
  };
}

/**
 * Computes a value that reads no column, once. Undefined if that needs SQL, since DuckDB may then fail as it plans the
 * statement, even if no row would reach that part of the expression.
 */
export function foldConstant(type: DataType, live: LiveExpr): Operand | undefined {
  try {
    const constant = live([]);
    return { type, live: () => constant, constant };
  } catch (error) {
    if (error === needsSql) return undefined;
    throw error;
  }
}
