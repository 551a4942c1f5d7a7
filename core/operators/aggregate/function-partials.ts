import { exprSql } from "../../sql/expr-sql.ts";
import type { AggregateNode } from "./functions.ts";

/** One column of an aggregate's running state: how rows make it, and how several of it merge into one. */
export interface Part {
  readonly make: string;
  readonly merge: (part: string) => string;
}

export interface Parts {
  readonly parts: readonly Part[];
  /** It never fails: a sum of integers stays 128 bits wide. */
  readonly finish: (parts: readonly string[]) => string;
  /** Whether a withdrawn row can be taken out of the parts, by making them with a negative `sign`. */
  readonly subtracts: boolean;
}

/** `sign` is a column of 1 and -1 where rows can be withdrawn. */
export function partsOf(aggregate: AggregateNode, sign?: string): Parts {
  const x = aggregate.arg ? exprSql(aggregate.arg) : "";
  const present = x && aggregate.arg?.type.nullable ? ` FILTER (${x} IS NOT NULL)` : "";
  const counted = countPart(present, sign);
  const one = (make: string, merge: Part["merge"], finish = (part: string): string => part): Parts => ({
    parts: [{ make, merge }],
    finish: ([part = ""]) => finish(part),
    subtracts: false,
  });
  const joined = (part: string): string => `flatten(list(${part}))`;
  switch (aggregate.fn) {
    case "count":
      return { parts: [counted], finish: ([n = ""]) => n, subtracts: true };
    case "sum":
    case "avg": {
      const total: Part = {
        make: sign ? `sum(CASE WHEN ${sign} > 0 THEN ${x} END)` : `sum(${x})`,
        merge: (part) => `sum(${part})`,
      };
      const signed = {
        ...total,
        make: `coalesce(${total.make}, 0) - coalesce(sum(CASE WHEN ${sign} < 0 THEN ${x} END), 0)`,
      };
      return {
        parts: [sign ? signed : total, counted],
        finish: ([sum, n]) => `CASE WHEN ${n} > 0 THEN ${aggregate.fn === "avg" ? `${sum}::DOUBLE / ${n}` : sum} END`,
        // Taking a large float back out would take the small ones with it.
        subtracts: aggregate.arg.type.kind !== "float",
      };
    }
    case "min":
    case "max":
      return one(`${aggregate.fn}(${x})`, (part) => `${aggregate.fn}(${part})`);
    case "first":
    case "last": {
      const pick = aggregate.fn === "first" ? "min" : "max";
      const make = `${pick}(struct_pack(t := _time, id := _id, v := ${x}))${present}`;
      return one(
        make,
        (part) => `${pick}(${part})`,
        (part) => `${part}.v`,
      );
    }
    case "nthLargest":
    case "nthSmallest": {
      const [pick, order] = aggregate.fn === "nthLargest" ? ["max", "DESC"] : ["min", "ASC"];
      const merge = (part: string): string => `list_sort(${joined(part)}, '${order}')[1:${aggregate.rank}]`;
      return one(`${pick}(${x}, ${aggregate.rank})`, merge, (part) => `${part}[${aggregate.rank}]`);
    }
    case "countDistinct":
      return one(
        `list(DISTINCT ${x})${present}`,
        (part) => `list_distinct(${joined(part)})`,
        (part) => `coalesce(len(${part}), 0)`,
      );
    case "quantile":
      return one(
        `list(${x}::DOUBLE)${present}`,
        joined,
        (part) => `list_aggregate(${part}, 'quantile_cont', ${aggregate.share})`,
      );
    case "stddev":
      // Sorted, so that the rounding is the same in whatever order the records came.
      return one(`list(${x}::DOUBLE)${present}`, joined, (part) => `list_aggregate(list_sort(${part}), 'stddev_samp')`);
    case "collect": {
      const inOrder = (part: string): string => `coalesce(list_transform(list_sort(${part}), lambda _e: _e.v), [])`;
      return one(`list(struct_pack(t := _time, id := _id, v := ${x}))${present}`, joined, inOrder);
    }
  }
}

export function countPart(filter: string, sign?: string): Part {
  return {
    make: sign ? `coalesce(sum(${sign})${filter}, 0)::BIGINT` : `count(*)${filter}`,
    merge: (part) => `sum(${part})::BIGINT`,
  };
}
