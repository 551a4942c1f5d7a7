import type { ExprNode } from "../plan/expressions/expr-node.ts";
import { exactCast } from "./exact-cast.ts";
import { argsOf } from "./expressions/forms.ts";
import { operatorForms } from "./expressions/operators.ts";
import { floorTo } from "./floor-to.ts";
import { ident, quote, sqlType } from "./text.ts";

/** An expression as DuckDB's SQL. */
export function exprSql(expr: ExprNode): string {
  switch (expr.kind) {
    case "column":
      return ident(expr.name);
    case "literal":
      if (expr.text === null) return `NULL::${sqlType(expr.type)}`;
      if (expr.type.kind === "timestamp") return `make_timestamptz(${quote(expr.text)}::BIGINT)`;
      return `${quote(expr.text)}::${sqlType(expr.type)}`;
    case "sql": {
      const text = expr.parts.map((part, at) => part + (expr.args[at] ? `(${exprSql(expr.args[at])})` : "")).join("");
      // On a line of its own, so that a trailing comment in the template can't swallow the rest.
      const value = exactCast(`(${text}\n)`, expr.type);
      return expr.type.kind === "timestamp" ? `make_timestamptz(${floorTo(`epoch_us(${value})`, 1)})` : value;
    }
    case "call":
      return `(${operatorForms[expr.operator].sql(argsOf(expr.args.map(exprSql)), expr, exprSql)})`;
  }
}
