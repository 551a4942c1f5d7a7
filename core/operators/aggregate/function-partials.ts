import { exprSql } from "../../sql/expr-sql.ts";
import type { AggregateNode } from "./functions.ts";

/** One column of an aggregate's running state: how rows make it, and how several of it merge into one. */
export interface PartialColumn {
  readonly make: string;
  readonly merge: (partial: string) => string;
}

export interface PartialAggregate {
  readonly columns: readonly PartialColumn[];
  /** It never fails: a sum of integers stays 128 bits wide. */
  readonly finish: (partials: readonly string[]) => string;
  /** Whether a withdrawn row can be taken out of the parts, by making them with a negative `sign`. */
  readonly subtracts: boolean;
}

/** `sign` is a column of 1 and -1 where rows can be withdrawn. */
export function partialAggregateOf(aggregate: AggregateNode, sign?: string): PartialAggregate {
  const x = aggregate.arg ? exprSql(aggregate.arg) : "";
  const present = x && aggregate.arg?.type.nullable ? ` FILTER (${x} IS NOT NULL)` : "";
  const counted = countColumn(present, sign);
  const one = (
    make: string,
    merge: PartialColumn["merge"],
    finish = (partial: string): string => partial,
  ): PartialAggregate => ({
    columns: [{ make, merge }],
    finish: ([partial = ""]) => finish(partial),
    subtracts: false,
  });
  const joined = (partial: string): string => `flatten(list(${partial}))`;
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
      return one(`${aggregate.fn}(${x})`, (partial) => `${aggregate.fn}(${partial})`);
    case "first":
    case "last": {
      const pick = aggregate.fn === "first" ? "min" : "max";
      const make = `${pick}(struct_pack(t := _time, id := _id, v := ${x}))${present}`;
      return one(
        make,
        (partial) => `${pick}(${partial})`,
        (partial) => `${partial}.v`,
      );
    }
    case "nthLargest":
    case "nthSmallest": {
      const [pick, order] = aggregate.fn === "nthLargest" ? ["max", "DESC"] : ["min", "ASC"];
      const merge = (partial: string): string => `list_sort(${joined(partial)}, '${order}')[1:${aggregate.rank}]`;
      return one(`${pick}(${x}, ${aggregate.rank})`, merge, (partial) => `${partial}[${aggregate.rank}]`);
    }
    case "countDistinct":
      return one(
        `list(DISTINCT ${x})${present}`,
        (partial) => `list_distinct(${joined(partial)})`,
        (partial) => `coalesce(len(${partial}), 0)`,
      );
    case "quantile":
      return one(
        `list(${x}::DOUBLE)${present}`,
        joined,
        (partial) => `list_aggregate(${partial}, 'quantile_cont', ${aggregate.share})`,
      );
    case "stddev":
      // Sorted, so that the rounding is the same in whatever order the records came.
      return one(
        `list(${x}::DOUBLE)${present}`,
        joined,
        (partial) => `list_aggregate(list_sort(${partial}), 'stddev_samp')`,
      );
    case "collect": {
      const inOrder = (partial: string): string =>
        `coalesce(list_transform(list_sort(${partial}), lambda _e: _e.v), [])`;
      return one(`list(struct_pack(t := _time, id := _id, v := ${x}))${present}`, joined, inOrder);
    }
  }
}

export function countColumn(filter: string, sign?: string): PartialColumn {
  return {
    make: sign ? `coalesce(sum(${sign})${filter}, 0)::BIGINT` : `count(*)${filter}`,
    merge: (partial) => `sum(${partial})::BIGINT`,
  };
}
