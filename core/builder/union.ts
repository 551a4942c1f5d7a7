import type { Json } from "../base/schema/column.ts";
import type { NullOf, Numeric, Widest } from "../plan/expressions/expr.ts";

/** `Flow` is invariant in its row, so no instance of it stands for all flows. */
export interface AnyFlow {
  readonly row?: unknown;
  readonly union: unknown;
}

export type RowIn<F> = F extends AnyFlow ? NonNullable<F["row"]> : never;

// What `widerType` does as a job is built, for the compiler. `T` is the union of the types that the flows have.

/** The type that takes all of their values. It has `Mismatch` wherever there is none. */
export type Widened<T> = Json extends T ? T : NullOf<T> | WidenedValue<NonNullable<T>>;

type WidenedValue<T> = [T] extends [never]
  ? never
  : [T] extends [Numeric]
    ? Widest<T, T>
    : [T] extends [string] | [boolean] | [Date]
      ? T
      : [T] extends [readonly (infer Item)[]]
        ? Widened<Item>[]
        : [Extract<T, Leaf | readonly unknown[]>] extends [never]
          ? { [K in NameIn<T>]: K extends keyof T ? Widened<T[K]> : Mismatch } & {}
          : Mismatch;

type Leaf = string | number | bigint | boolean | Date;
type NameIn<T> = T extends unknown ? keyof T : never;
declare const mismatch: unique symbol;
type Mismatch = typeof mismatch;

type HasMismatch<T> = Json extends T
  ? never
  : T extends Mismatch
    ? true
    : T extends Leaf | null
      ? never
      : T extends readonly (infer Item)[]
        ? HasMismatch<Item>
        : { [K in keyof T]: HasMismatch<T[K]> }[keyof T];

/** Any flow if the rows have a common type. Otherwise no flow, and the compiler's error says why. */
export type Unitable<Rows> = [HasMismatch<Widened<Rows>>] extends [never]
  ? unknown
  : "A union needs the same columns in each flow, of types that can be widened to one";
