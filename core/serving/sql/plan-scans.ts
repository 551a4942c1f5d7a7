import { assert } from "../../base/errors.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { names, type Relation, sqlType } from "../../sql/text.ts";
import { allowedTableFunctions } from "./allowed-functions.ts";
import { functionOf, listAt, nodesAt, type TreeNode, valueAt } from "./json-tree.ts";
import { anyValues, both, type ColumnRanges, rangesGiving, rangesWhere } from "./time-conditions.ts";

// Which rows of a table a query needs is read from DuckDB's own plan for it, made before any file is fetched. So DuckDB
// decides what each name means, and which conditions may move through a join, a window, a limit or a CTE.

/** The passes that make that plan. The others would draw conclusions from the stand-ins' rows, or renumber columns. */
export const planningOptimizers = [
  "expression_rewriter",
  "filter_pullup",
  "filter_pushdown",
  "cte_inlining",
  "cte_filter_pusher",
];

/** What a table is while a query is planned. Conditions stay above this function, and its count of rows says which it is. */
export function standIn(index: number, columns: Schema): Relation {
  const nulls = Object.values(columns).map((type) => `NULL::${sqlType(type)}`);
  return `(FROM repeat_row(${nulls}, num_rows = ${index + 1}) AS _row(${names(columns)}))`;
}

/** One place where a query reads a table. Leaving out the rows that aren't in `needed` doesn't change its answer. */
export interface TableScan {
  readonly index: number;
  readonly needed: ColumnRanges;
}

export function scansIn(operator: TreeNode, needed = anyValues): TableScan[] {
  const inInputs = neededOfInputs(operator, needed);
  const below = nodesAt(operator, "children").flatMap((input) => scansIn(input, inInputs));
  if (operator.type !== "LOGICAL_GET" || allowedTableFunctions.includes(functionOf(operator))) return below;
  assert(functionOf(operator) === "repeat_row", "a query that was checked reads only the project's tables");
  const rows = valueAt(listAt(operator, "named_parameters")[0], "value", "value");
  return [{ index: Number(rows) - 1, needed }];
}

/** DuckDB leaves a condition that may fail, such as one with a cast, above a projection. So it is followed down from there. */
function neededOfInputs(operator: TreeNode, needed: ColumnRanges): ColumnRanges {
  const expressions = nodesAt(operator, "expressions");
  switch (operator.type) {
    case "LOGICAL_FILTER":
      return expressions.map((condition) => rangesWhere(condition)).reduce(both, needed);
    case "LOGICAL_PROJECTION":
      return [...needed]
        .map(([column, ranges]) => rangesGiving(expressions[column] ?? {}, ranges))
        .reduce(both, anyValues);
    case "LOGICAL_UNION":
      return needed;
    default:
      return anyValues;
  }
}
