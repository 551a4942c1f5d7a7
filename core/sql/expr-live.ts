import type { Value } from "../base/live/values.ts";
import { type DataType, type Schema, typeIn } from "../base/schema/data-type.ts";
import type { ExprNode } from "../plan/expressions/expr-node.ts";
import { canFail } from "../plan/expressions/fallible.ts";
import { castTo } from "./expressions/casts.ts";
import { argsOf, foldConstant, type LiveExpr, type Operand, unary } from "./expressions/forms.ts";
import { scanJson } from "./expressions/json-values.ts";
import { operatorForms } from "./expressions/operators.ts";
import { checkedInt, checkedTime } from "./expressions/range-checks.ts";
import { readJsonText } from "./live-decode/json-text.ts";

export { type LiveExpr, needsSql } from "./expressions/forms.ts";
export { liveKeyText } from "./expressions/key-text.ts";

/**
 * An expression as a function of a row's values, which are in the order of `columns`. The function gives exactly what
 * `exprSql` gives, or throws `needsSql`. Undefined if some part has no live form, and then all rows must go to DuckDB.
 */
export function liveExpr(expr: ExprNode, columns: Schema): LiveExpr | undefined {
  const live = compile(expr, columns)?.live;
  return live && canFail(expr) ? withRangeCheck(live, expr.type) : live;
}

function compile(expr: ExprNode, columns: Schema): Operand | undefined {
  const { type } = expr;
  switch (expr.kind) {
    case "column": {
      const stored = typeIn(columns, expr.name);
      const at = Object.keys(columns).indexOf(expr.name);
      // The node has another type than its column if it is a widened int, or a struct with unread fields.
      const live = stored && castTo(type, { type: stored, live: (values) => values[at] ?? null });
      return live && { type, live };
    }
    case "literal": {
      const constant = expr.text === null ? null : literalValue(expr.text, type);
      return constant === undefined ? undefined : { type, live: () => constant, constant };
    }
    case "sql":
      return undefined;
    case "call": {
      const operands = expr.args.map((arg) => compile(arg, columns));
      if (!operands.every((operand) => operand !== undefined)) return undefined;
      const live = operatorForms[expr.operator].live(argsOf(operands), expr);
      if (!live) return undefined;
      return operands.every(({ constant }) => constant !== undefined) ? foldConstant(type, live) : { type, live };
    }
  }
}

function literalValue(text: string, type: DataType): Value | undefined {
  switch (type.kind) {
    case "string":
      // Half of a surrogate pair is replaced on its way into DuckDB.
      return /\p{Surrogate}/u.test(text) ? undefined : text;
    case "boolean":
      return text === "true";
    case "int":
    case "float":
      return Number(text);
    case "bigint":
      return BigInt(text);
    case "decimal": {
      const [whole = "", fraction = ""] = text.split(".");
      return BigInt(whole + fraction.padEnd(type.scale, "0"));
    }
    case "timestamp":
      return Number(BigInt(text) / 1000n);
    case "json":
    case "list":
    case "struct":
      return undefined;
  }
}

/** The live form of `outOfRange`. It matters for a value that was only passed on, such as a time after the year 9999. */
function withRangeCheck(live: LiveExpr, type: DataType): LiveExpr | undefined {
  const check = rangeCheckOf(type);
  if (!check) return live;
  return unary(live, (value) => {
    check(value);
    return value;
  });
}

/** Makes the function that throws `needsSql` for a value that may be out of range. Undefined if none can be. */
function rangeCheckOf(type: DataType): ((value: Value) => void) | undefined {
  if (type.kind === "int") return (value) => checkedInt(value as number);
  if (type.kind === "timestamp") return (value) => checkedTime(value as number);
  if (type.kind === "json") return (value) => scanJson(value as string, readJsonText);
  if (type.kind !== "list" && type.kind !== "struct") return undefined;
  const checks = (type.kind === "list" ? [type.item] : Object.values(type.fields)).map(rangeCheckOf);
  if (!checks.some(Boolean)) return undefined;
  return (value) => {
    for (const [at, part] of (value as readonly Value[]).entries())
      if (part !== null) checks[type.kind === "list" ? 0 : at]?.(part);
  };
}
