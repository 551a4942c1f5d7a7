import type { CheckedDuration } from "../../base/time/checked-duration.ts";
import type { Duration } from "../../base/time/duration.ts";
import type { Condition } from "../../plan/expressions/expr-functions.ts";
import type { RowRef } from "../../plan/expressions/row-ref.ts";

export const joinTypes = ["inner", "left", "full", "semi", "anti"] as const;
export type JoinType = (typeof joinTypes)[number];

/** The kinds of value that a column can have, as far as its TypeScript type tells. An int can equal a bigint. */
type KindOf<T> = T extends number | bigint
  ? "number"
  : T extends string
    ? "text"
    : T extends boolean
      ? "boolean"
      : T extends Date
        ? "time"
        : T extends null | undefined
          ? never
          : AnyKind;
type AnyKind = "number" | "text" | "boolean" | "time";

type CanEqual<A, B> = [KindOf<A> & KindOf<B>] extends [never]
  ? [KindOf<A>] extends [never]
    ? true
    : [KindOf<B>] extends [never]
      ? true
      : false
  : true;

/**
 * `Checked` if both types are known. In a generic function they may not be, and the compiler would then refuse every value
 * of a conditional type. It can't choose a branch here either, but it lets a property of them be given either type.
 */
type OnceKnown<A, B, Checked, Unchecked> = ([A, B] extends [unknown, unknown]
  ? { type: Checked }
  : { type: Unchecked })["type"];

/** The names of the columns of `Row` that can equal a `Value`. */
type ColumnsLike<Value, Row> = {
  [K in keyof Row & string]: OnceKnown<Value, Row[K], CanEqual<Value, Row[K]> extends true ? K : never, K>;
}[keyof Row & string];

type KeyColumns<Left, Right> = {
  readonly [K in keyof Left]?: OnceKnown<Left, Right, ColumnsLike<Left[K], Right>, keyof Right & string>;
};

/** The options of any join. */
export interface PairingOptions<Left, Right, Type extends JoinType> {
  /** Each left column, and the right column that must equal it. */
  readonly on: KeyColumns<Left, Right>;
  /**
   * Inner by default. "left" keeps the left rows that have no partner, and "full" those of both sides. "semi" gives just
   * the left rows that have one, and "anti" those that have none.
   */
  readonly type?: Type;
  /** What else must hold for two rows to be partners. It applies before `pick`. */
  readonly where?: (left: RowRef<Left>, right: RowRef<Right>) => Condition;
}

/** A negative one lies on the other side of the left record: an `after` of "-1ms" ends just before it. */
export type Bound<D extends Duration = Duration> = CheckedDuration<D, "forever", "-">;

/** The further options of a join with anything but a table. */
export interface ReachOptions<D extends Duration = Duration> {
  /** How far before and after the left record its partner may be, both ends included. One left out is zero. */
  readonly within: { readonly before?: Bound<D>; readonly after?: Bound<D> };
  /** Which partners to keep. All by default. */
  readonly pick?: "all" | "first" | "latest";
}
