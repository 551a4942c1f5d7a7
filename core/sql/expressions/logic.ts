import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import { canFail } from "../../plan/expressions/fallible.ts";
import { castSql, castTo } from "./casts.ts";
import { type OperatorForms, unary } from "./forms.ts";

export const logicOperators = {
  and: connective("and"),
  or: connective("or"),
  not: {
    sql: ([a]) => `NOT ${a}`,
    live: ([a]) => unary(a.live, (value) => !value),
  },
  isNull: {
    sql: ([a]) => `${a} IS NULL`,
    live:
      ([a]) =>
      (values) =>
        a.live(values) === null,
  },
  coalesce: {
    sql: ([a, b], { type }) => `coalesce(${castSql(type, a)}, ${castSql(type, b)})`,
    live: ([a, b], { type }) => {
      const preferred = castTo(type, a);
      const fallback = castTo(type, b);
      if (!preferred || !fallback) return undefined;
      return (values) => {
        // DuckDB may compute a repeated part of the fallback for every row, so it can fail where it isn't needed.
        const otherwise = fallback(values);
        return preferred(values) ?? otherwise;
      };
    },
  },
  when: {
    sql: ([condition, a, b], { type }) =>
      `CASE WHEN ${condition} THEN ${castSql(type, a)} ELSE ${castSql(type, b)} END`,
    live: ([condition, a, b], { type }) => {
      const then = castTo(type, a);
      const otherwise = castTo(type, b);
      if (!then || !otherwise) return undefined;
      return (values) => (condition.live(values) ? then(values) : otherwise(values));
    },
  },
} satisfies Record<string, OperatorForms>;

/**
 * DuckDB computes the operands of AND and OR in any order. Where one can fail, they are taken from left to right and
 * only as far as needed, so that `isNumber.and(parsed.gt(5))` never parses what is no number.
 */
function connective(operator: "and" | "or"): OperatorForms {
  /** One operand with this value decides the result, whatever the others are. */
  const deciding = operator === "or";
  const flattened = (arg: ExprNode): readonly ExprNode[] =>
    arg.kind === "call" && arg.operator === operator ? arg.args.flatMap(flattened) : [arg];
  return {
    sql: (_, { args }, sqlOf) => {
      const operands = args.flatMap(flattened).map(sqlOf);
      const joined = operands.join(` ${operator.toUpperCase()} `);
      if (operands.length < 2 || !args.some(canFail)) return joined;
      const exits = operands.slice(0, -1).map((operand) => `WHEN ${deciding ? "" : "NOT "}${operand} THEN ${deciding}`);
      return `CASE ${exits.join(" ")} ELSE ${joined} END`;
    },
    live: (operands) => (values) => {
      let isUnknown = false;
      for (const operand of operands) {
        const value = operand.live(values);
        if (value === deciding) return deciding;
        if (value === null) isUnknown = true;
      }
      return isUnknown ? null : !deciding;
    },
  };
}
