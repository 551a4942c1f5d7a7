import { comparatorOf, type Value } from "../../base/live/values.ts";
import { type DataType, isNumeric, isScalar } from "../../base/schema/data-type.ts";
import { plain } from "../../plan/expressions/expr-node.ts";
import { canFail, hasTemplate } from "../../plan/expressions/fallible.ts";
import { scaleOf } from "../../plan/expressions/widening.ts";
import { bind } from "../text.ts";
import { castTo, widestDecimal } from "./casts.ts";
import { binary, type LiveExpr, type Operand, type OperatorForms, unary } from "./forms.ts";

export const comparisonOperators = {
  eq: comparison("=", (order) => order === 0),
  ne: comparison("<>", (order) => order !== 0),
  gt: comparison(">", (order) => order > 0),
  gte: comparison(">=", (order) => order >= 0),
  lt: comparison("<", (order) => order < 0),
  lte: comparison("<=", (order) => order <= 0),
  isIn: {
    sql: ([value, ...items], call) => {
      if (items.length === 0) return "false";
      // DuckDB makes a join of five or more constants, and so computes the value outside any CASE or `try` around it. It
      // doesn't do that within a lambda, but a template may have a subquery, which a lambda can't hold.
      const mustStayInPlace = canFail(call) && !call.args.slice(1).some(hasTemplate);
      return mustStayInPlace ? bind("_sought", value, `_sought IN (${items})`) : `${value} IN (${items})`;
    },
    live: ([value, ...items]) => (items.length === 0 ? () => false : liveIsIn(value, items)),
  },
} satisfies Record<string, OperatorForms>;

function comparison(symbol: string, holds: (order: number) => boolean): OperatorForms {
  return {
    sql: ([a, b]) => `${a} ${symbol} ${b}`,
    live: ([a, b]) => {
      const type = comparedType(a, [b]);
      if (!type) return undefined;
      const compare = comparatorOf(type);
      return binary(castTo(type, a), castTo(type, b), (x, y) => holds(compare(x, y)));
    },
  };
}

/** The type that DuckDB casts operands to before it compares them. Undefined if only DuckDB can compare them. */
function comparedType(first: Operand, others: readonly Operand[]): DataType | undefined {
  const types = [first, ...others].map(({ type }) => type);
  const kinds = new Set(types.map(({ kind }) => kind));
  if (!types.every(isNumeric)) return kinds.size === 1 && isScalar(first.type) ? first.type : undefined;
  if (kinds.has("float")) return plain("float");
  if (kinds.has("decimal")) return widestDecimal(Math.max(...new Set(types.map(scaleOf))));
  return plain(kinds.has("bigint") ? "bigint" : "int");
}

function liveIsIn(operand: Operand, items: readonly Operand[]): LiveExpr | undefined {
  const type = comparedType(operand, items);
  if (!type) return undefined;
  const sought = castTo(type, operand);
  const candidates = items.map((item) => castTo(type, item));
  if (!sought || !candidates.every((candidate) => candidate !== undefined)) return undefined;
  if (items.every(({ constant }) => constant !== undefined)) {
    const constants = new Set(candidates.map((candidate) => candidate([])));
    return unary(sought, (value) => isAmong(value, constants));
  }
  return (values) => {
    const value = sought(values);
    const set = new Set(candidates.map((candidate) => candidate(values)));
    return value === null ? null : isAmong(value, set);
  };
}

/** A Set agrees with DuckDB that NaN equals itself, and that zero equals minus zero. A null might be any value. */
function isAmong(value: Value, set: ReadonlySet<Value>): boolean | null {
  if (set.has(value)) return true;
  return set.has(null) ? null : false;
}
