import { exprSql } from "../../sql/expr-sql.ts";
import { skipNulls } from "../aggregate/definitions/definition.ts";
import { definitionOf } from "../aggregate/definitions/table.ts";
import type { AggregateNode } from "../aggregate/functions.ts";
import type { Fallbacks } from "../common/evaluation/fallbacks.ts";

/** DuckDB merges a heap of `rank` values many times for each row. Past this rank, a sweep is quicker. */
const windowRankMax = 8;

/**
 * An aggregate as SQL over a named window, whose rows are numbered by `_row`. DuckDB answers each of these from a tree, so
 * a row costs about the logarithm of its frame, unless its result is a list of that frame.
 *
 * It is undefined for an aggregate that has no such form with exactly the same results. That one is left to `sweep`.
 */
export function windowFunctionOf(node: AggregateNode, window: string, fallbacks: Fallbacks): string | undefined {
  if (fallbacks.aggregatesDirectly && isFragile(node)) return undefined;
  const over = `${skipNulls(node)} OVER ${window}`;
  switch (node.fn) {
    case "count":
    case "min":
    case "max":
    case "sum":
    case "avg":
      return fromPartials(node, window);
    case "nthLargest":
    case "nthSmallest":
      return node.rank <= windowRankMax ? fromPartials(node, window) : undefined;
    case "first":
    case "last":
      return `${node.fn === "first" ? "arg_min" : "arg_max"}(${exprSql(node.arg)}, _row)${over}`;
    case "countDistinct":
      return `count(DISTINCT ${exprSql(node.arg)}) OVER ${window}`;
    case "quantile":
      return `quantile_cont(${exprSql(node.arg)}::DOUBLE, ${node.share}) OVER ${window}`;
    case "collect": {
      const list = `coalesce(list(${exprSql(node.arg)})${over}, [])`;
      return node.limit === undefined ? list : `CASE WHEN count(*)${over} <= ${node.limit} THEN ${list} END`;
    }
    default:
      return undefined;
  }
}

/** Whether its window function can fail. A sum of decimals does past 38 digits, and a busy key's tree of values can't spill. */
function isFragile({ fn, arg }: AggregateNode): boolean {
  if (fn === "sum" || fn === "avg") return arg.type.kind === "decimal";
  return fn === "countDistinct" || fn === "quantile";
}

/** For an aggregate whose partials are small, and are each made by one call. */
function fromPartials(node: AggregateNode, window: string): string {
  const { columns, finish } = definitionOf(node).sql(node);
  return finish(columns.map(({ make }) => `(${make} OVER ${window})`));
}
