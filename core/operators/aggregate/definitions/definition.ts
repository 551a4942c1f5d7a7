import type { LiveRow, Value } from "../../../base/live/values.ts";
import type { DataType } from "../../../base/schema/data-type.ts";
import { exprSql } from "../../../sql/expr-sql.ts";
import type { Relation } from "../../../sql/text.ts";
import type { AggregateNode } from "../functions.ts";

/** An aggregate function in both of its forms, which must give the same results. */
export interface Definition<Fn extends AggregateNode["fn"]> {
  sql(aggregate: NodeOf<Fn>): PartialAggregate;
  /** Without `mayRetract`, it is free to forget the values that can no longer be its result. */
  live(aggregate: NodeOf<Fn>, mayRetract: boolean): Accumulator<unknown>;
}

export type NodeOf<Fn extends AggregateNode["fn"]> = AggregateNode & { readonly fn: Fn };

/** How DuckDB computes a function. These columns are saved, and sites send them, so their layout must not change. */
export interface PartialAggregate {
  readonly columns: readonly PartialColumn[];
  /** The result, from the merged columns. It never fails: a sum stays 128 bits wide, and a list past its limit is null. */
  readonly finish: (partials: readonly string[]) => string;
}

/** One column of a partial aggregate, as SQL: how rows make it, and how several of it merge into one. */
export interface PartialColumn {
  readonly make: string;
  readonly merge: (partial: string) => string;
  /**
   * Set if `merge` only puts lists end to end, since no aggregate of DuckDB's can shorten them. From rows of partials, it
   * gives the `groups` and this one `column`, merged and short. `merge` then finds nothing to join.
   */
  readonly compact?: (column: string, groups: readonly string[], partials: Relation) => Relation;
  /** Another form in which it is saved for expired records, if this one can overflow or Parquet can't hold it. */
  readonly saved?: SavedColumn | undefined;
}

export interface SavedColumn extends Pick<PartialColumn, "make" | "merge"> {
  /** Turns it into the usual form. */
  readonly restore: (saved: string) => string;
}

/**
 * How JavaScript computes a function, a row at a time. `State` is plain data, since it is written to disk as it is.
 * `add` and `absorb` return about how many bytes it grew by.
 */
export interface Accumulator<State> {
  /** The aggregate whose partials it absorbs. That is its own, unless it needs more than those hold. */
  readonly source: AggregateNode;
  /** What `absorb` is given, from the names of the source's partial columns. */
  partials(columns: readonly string[]): CarriedPartial[];
  start(): State;
  /** The value is never null. A sign of -1 retracts one that the state has. */
  add(state: State, value: Value, row: RowPosition, sign: 1 | -1): number;
  absorb(state: State, partial: readonly Value[]): number;
  result(state: State): Value | Overflow;
}

/** SQL for a part of a partial, and the type as which it is carried to JavaScript. */
export interface CarriedPartial {
  readonly sql: string;
  readonly type: DataType;
}

/** A row's place in event order. */
export type RowPosition = Pick<LiveRow, "time" | "id">;

/** An exact sum that doesn't fit its type, as DuckDB would write it. For a list past its limit, the text is empty. */
export interface Overflow {
  readonly overflow: string;
}

export function oneColumn(
  make: string,
  merge: PartialColumn["merge"],
  finish = (partial: string): string => partial,
): PartialAggregate {
  return { columns: [{ make, merge }], finish: ([partial = ""]) => finish(partial) };
}

/** Merges partials that are lists. */
export function concatenated(partial: string): string {
  return `flatten(list(${partial}))`;
}

/** The clause that keeps nulls out of a SQL function that would otherwise take them. */
export function skipNulls({ arg }: AggregateNode): string {
  return arg?.type.nullable ? ` FILTER (${exprSql(arg)} IS NOT NULL)` : "";
}

/** Carries a list, which is empty if the group has only nulls. */
export function carriedList(sql: string, item: DataType): CarriedPartial {
  return { sql: `coalesce(${sql}, [])`, type: { kind: "list", item, nullable: false } };
}
