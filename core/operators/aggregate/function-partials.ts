import { exprSql } from "../../sql/expr-sql.ts";
import type { AggregateNode } from "./functions.ts";

/** One column of a partial aggregate, as SQL: how rows make it, and how several of it merge into one. */
export interface PartialColumn {
  readonly make: string;
  readonly merge: (partial: string) => string;
}

export interface PartialAggregate {
  readonly columns: readonly PartialColumn[];
  /** The result, from the merged columns. It never fails, since a sum of integers stays 128 bits wide. */
  readonly finish: (partials: readonly string[]) => string;
  /** Whether a retracted row can be taken out of the partials, by making them with a negative `sign`. */
  readonly subtracts: boolean;
}

/**
 * How one aggregate function is computed through partials. Where rows can be retracted, `sign` names a column of 1 and
 * -1.
 */
export function partialAggregateOf(aggregate: AggregateNode, sign?: string): PartialAggregate {
  const x = aggregate.arg ? exprSql(aggregate.arg) : "";
  const skipNulls = x && aggregate.arg?.type.nullable ? ` FILTER (${x} IS NOT NULL)` : "";
  const counted = countColumn(skipNulls, sign);
  const oneColumn = (
    make: string,
    merge: PartialColumn["merge"],
    finish = (partial: string): string => partial,
  ): PartialAggregate => ({
    columns: [{ make, merge }],
    finish: ([partial = ""]) => finish(partial),
    subtracts: false,
  });
  const concatenated = (partial: string): string => `flatten(list(${partial}))`;
  switch (aggregate.fn) {
    case "count":
      return { columns: [counted], finish: ([n = ""]) => n, subtracts: true };
    case "sum":
    case "avg": {
      const total: PartialColumn = {
        make: sign ? `sum(CASE WHEN ${sign} > 0 THEN ${x} END)` : `sum(${x})`,
        merge: (partial) => `sum(${partial})`,
      };
      const signed = {
        ...total,
        make: `coalesce(${total.make}, 0) - coalesce(sum(CASE WHEN ${sign} < 0 THEN ${x} END), 0)`,
      };
      return {
        columns: [sign ? signed : total, counted],
        finish: ([sum, n]) => `CASE WHEN ${n} > 0 THEN ${aggregate.fn === "avg" ? `${sum}::DOUBLE / ${n}` : sum} END`,
        // Taking a large float back out would take the small ones with it.
        subtracts: aggregate.arg.type.kind !== "float",
      };
    }
    case "min":
    case "max":
      return oneColumn(`${aggregate.fn}(${x})`, (partial) => `${aggregate.fn}(${partial})`);
    case "first":
    case "last": {
      const pick = aggregate.fn === "first" ? "min" : "max";
      const make = `${pick}(struct_pack(t := _time, id := _id, v := ${x}))${skipNulls}`;
      return oneColumn(
        make,
        (partial) => `${pick}(${partial})`,
        (partial) => `${partial}.v`,
      );
    }
    case "nthLargest":
    case "nthSmallest": {
      const pick = aggregate.fn === "nthLargest" ? "max" : "min";
      const order = aggregate.fn === "nthLargest" ? "DESC" : "ASC";
      const merge = (partial: string): string => `list_sort(${concatenated(partial)}, '${order}')[1:${aggregate.rank}]`;
      return oneColumn(`${pick}(${x}, ${aggregate.rank})`, merge, (partial) => `${partial}[${aggregate.rank}]`);
    }
    case "countDistinct":
      return oneColumn(
        `list(DISTINCT ${x})${skipNulls}`,
        (partial) => `list_distinct(${concatenated(partial)})`,
        (partial) => `coalesce(len(${partial}), 0)`,
      );
    case "quantile":
      return oneColumn(
        `list(${x}::DOUBLE)${skipNulls}`,
        concatenated,
        (partial) => `list_aggregate(${partial}, 'quantile_cont', ${aggregate.share})`,
      );
    case "stddev":
      // Sorted, so that the rounding is the same in whatever order the records came.
      return oneColumn(
        `list(${x}::DOUBLE)${skipNulls}`,
        concatenated,
        (partial) => `list_aggregate(list_sort(${partial}), 'stddev_samp')`,
      );
    case "collect": {
      const inOrder = (partial: string): string =>
        `coalesce(list_transform(list_sort(${partial}), lambda _e: _e.v), [])`;
      return oneColumn(`list(struct_pack(t := _time, id := _id, v := ${x}))${skipNulls}`, concatenated, inOrder);
    }
  }
}

export function countColumn(filter: string, sign?: string): PartialColumn {
  return {
    make: sign ? `coalesce(sum(${sign})${filter}, 0)::BIGINT` : `count(*)${filter}`,
    merge: (partial) => `sum(${partial})::BIGINT`,
  };
}
