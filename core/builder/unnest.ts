import type { Json, Simplify } from "../base/schema/column.ts";

/** The columns that `unnest` can take: lists and JSON. */
export type ListName<R> = {
  [K in keyof R]: Json extends R[K] ? K : NonNullable<R[K]> extends readonly unknown[] ? K : never;
}[keyof R] &
  keyof R &
  string;

type ItemOf<List> = Json extends List ? Json : NonNullable<List> extends readonly (infer Item)[] ? Item : never;
type NullIf<KeepEmpty> = true extends KeepEmpty ? null : never;

export type UnnestedRow<R, List extends keyof R, As extends string, Position extends string, KeepEmpty> = Simplify<
  Omit<R, List> & Record<As, ItemOf<R[List]> | NullIf<KeepEmpty>> & Record<Position, number | NullIf<KeepEmpty>>
>;
