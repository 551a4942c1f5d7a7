import { type Column, typeOf } from "../../base/schema/column.ts";
import { apply, Expr, type Typed } from "./expr.ts";
import { call, commonType, conditionNode, node, toNode } from "./expr-node.ts";
import type { Ref } from "./row-ref.ts";

export type Condition = Typed<boolean | null> | SqlExpr;
export type Literal = string | number | bigint | boolean | Date | null;
/** The type of an expression, or of a bare value used as one. */
export type ValueOf<V> =
  V extends Typed<infer T>
    ? T
    : V extends string
      ? string
      : V extends number
        ? number
        : V extends boolean
          ? boolean
          : V;

export function and(...conditions: [Condition, ...Condition[]]): Expr<boolean | null> {
  return apply("and", "boolean", "boolean", conditions);
}

export function or(...conditions: [Condition, ...Condition[]]): Expr<boolean | null> {
  return apply("or", "boolean", "boolean", conditions);
}

export function not(condition: Condition): Expr<boolean | null> {
  return apply("not", "boolean", "boolean", [condition]);
}

/** `then` where the condition is true, and `otherwise`, or null, where it is false or null. */
export function when<A extends Typed<unknown> | Literal, B extends Typed<unknown> | Literal = null>(
  condition: Condition,
  then: A,
  otherwise?: B,
): Expr<NoInfer<ValueOf<A> | ValueOf<B>>> {
  const no = toNode(otherwise ?? null, toNode(then).type);
  const yes = toNode(then, no.type);
  const test = conditionNode(condition, "when");
  return new Expr(call("when", commonType(yes, no, "when"), [test, yes, no], yes.type.nullable || no.type.nullable));
}

/** A bare value as an expression, for when it has to come first: `literal(100).sub(row.score)`. */
export function literal<V extends Literal>(value: V): Expr<ValueOf<V>> {
  return new Expr(toNode(value));
}

/** A condition where one is wanted, and otherwise text, until `as` gives it a type. */
export class SqlExpr extends Expr<string | null> {
  override as<T>(type: Column<T>): Expr<T | null>;
  /** No call has this form. It lets a template stand wherever any other text can. */
  override as<T>(this: never, type: Column<T>): Ref<T | null>;
  override as(type: Column): unknown {
    return new Expr({ ...this[node], type: { ...typeOf(type, "The sql template"), nullable: true } });
  }
}

/** A DuckDB expression over one row. Whatever is interpolated is a column, an expression or a quoted value. */
export function sql(parts: TemplateStringsArray, ...values: readonly (Typed<unknown> | Literal)[]): SqlExpr {
  const args = values.map((value) => toNode(value));
  return new SqlExpr({ kind: "sql", parts: [...parts], args, type: { kind: "string", nullable: true } });
}
