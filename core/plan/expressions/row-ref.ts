import type { Json } from "../../base/schema/column.ts";
import { type DataType, mapValues, type Schema, typeIn } from "../../base/schema/data-type.ts";
import { Expr, type NullOf, type Typed } from "./expr.ts";
import type { ExprNode } from "./expr-node.ts";
import { refuseMisusedOperators } from "./misused-operators.ts";
import { noSuchColumn, refOf, strict } from "./struct-ref.ts";

type StructRef<T, Null> = Typed<T | Null> & { readonly [K in keyof T]: Ref<T[K] | Null> } & Omit<
    Pick<Expr<T>, "isNull" | "isNotNull">,
    keyof T
  >;

/** A column in a builder's callback. A struct's fields are its properties. */
export type Ref<T> = Json extends T
  ? Expr<T>
  : NonNullable<T> extends Date | readonly unknown[] | string | number | bigint | boolean
    ? Expr<T>
    : StructRef<NonNullable<T>, NullOf<T>>;

export type RowRef<R> = { readonly [K in keyof R]: Ref<R[K]> };

/** A column's type. If there is no such column, the error lists those that there are. */
export function columnOf(schema: Schema, name: string, owner?: string): DataType {
  const type = typeIn(schema, name);
  if (type) return type;
  throw noSuchColumn(schema, name, owner);
}

export function columnNode(schema: Schema, name: string): ExprNode {
  return { kind: "column", name, type: columnOf(schema, name) };
}

/** Calls a builder's callback with a row whose properties stand for a schema's columns. */
export function withRow<R, T>(schema: Schema, callback: (row: RowRef<R>) => T): T {
  refuseMisusedOperators(callback);
  const columns = mapValues(schema, (_, name) => refOf(columnNode(schema, name), name, Expr));
  return callback(strict(columns, schema) as RowRef<R>);
}
