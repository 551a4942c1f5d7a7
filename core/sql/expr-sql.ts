import type { DataType } from "../base/schema/data-type.ts";
import type { ExprNode } from "../plan/expressions/expr-node.ts";
import { canFail } from "../plan/expressions/fallible.ts";
import { convertExactly } from "./convert.ts";
import { exactCast } from "./exact-cast.ts";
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
      return `(${callSql(expr)})`;
  }
}

/** Rounds microseconds down to a multiple of `ms`. Division alone would round up before 1970. */
export function floorTo(time: string, ms: number): string {
  const step = BigInt(ms) * 1000n;
  // A multiple of the step that makes every time positive, and still leaves the sum within a BIGINT.
  const lift = ((2n * 10n ** 18n) / step) * step;
  return `(((${time} + ${lift}) // ${step}) * ${step} - ${lift})`;
}

/** Converts a value. The result is null where a number would change, or where an int would be too large to read. */
function conversion(value: string, from: DataType, to: DataType): string {
  if (to.kind === "float") return `TRY_CAST(${value} AS DOUBLE)`;
  if (to.kind === "string") return convertExactly(value, from, to);
  const whole =
    from.kind === "string"
      ? `TRY_CAST(regexp_extract(${value}, '^([+-]?[0-9]+)(?:[.]0+)?$', 1) AS BIGINT)`
      : convertExactly(value, from, to);
  const safe = Number.MAX_SAFE_INTEGER;
  return to.kind === "int" ? `CASE WHEN ${whole} BETWEEN -${safe} AND ${safe} THEN ${whole} END` : whole;
}

/**
 * DuckDB computes the operands of AND and OR in any order. Where one can fail, they are taken from left to right and
 * only as far as needed, so that `isNumber.and(parsed.gt(5))` never parses what is no number.
 */
function logicSql(operator: "and" | "or", args: readonly ExprNode[]): string {
  const operandsOf = (arg: ExprNode): readonly ExprNode[] =>
    arg.kind === "call" && arg.operator === operator ? arg.args.flatMap(operandsOf) : [arg];
  const operands = args.flatMap(operandsOf).map(exprSql);
  const joined = operands.join(` ${operator.toUpperCase()} `);
  if (operands.length < 2 || !args.some(canFail)) return joined;
  const deciding = operands
    .slice(0, -1)
    .map((operand) => (operator === "and" ? `WHEN NOT ${operand} THEN false` : `WHEN ${operand} THEN true`));
  return `CASE ${deciding.join(" ")} ELSE ${joined} END`;
}

function callSql({ operator, args, type }: Extract<ExprNode, { kind: "call" }>): string {
  const all = args.map(exprSql);
  const [a = "", b = "", c = ""] = all;
  const typed = (value: string): string => `CAST(${value} AS ${sqlType(type)})`;
  // Decimals are widened first, so that arithmetic doesn't overflow the precision of its operands.
  const wide = args.map((arg, at) =>
    arg.type.kind === "decimal" ? `CAST(${all[at]} AS DECIMAL(38, ${arg.type.scale}))` : all[at],
  );
  switch (operator) {
    case "eq":
      return `${a} = ${b}`;
    case "ne":
      return `${a} <> ${b}`;
    case "gt":
      return `${a} > ${b}`;
    case "gte":
      return `${a} >= ${b}`;
    case "lt":
      return `${a} < ${b}`;
    case "lte":
      return `${a} <= ${b}`;
    case "isIn":
      return all.length === 1 ? "false" : `${a} IN (${all.slice(1)})`;
    case "and":
    case "or":
      return logicSql(operator, args);
    case "not":
      return `NOT ${a}`;
    case "isNull":
      return `${a} IS NULL`;
    case "coalesce":
      return `coalesce(${typed(a)}, ${typed(b)})`;
    case "when":
      return `CASE WHEN ${a} THEN ${typed(b)} ELSE ${typed(c)} END`;
    case "add":
      return typed(wide.join(" + "));
    case "sub":
      return typed(wide.join(" - "));
    case "mul":
      return typed(wide.join(" * "));
    case "div":
      return `${typed(a)} / nullif(${typed(b)}, 0)`;
    case "mod":
      return `${typed(a)} % nullif(${typed(b)}, 0)`;
    case "abs":
      return typed(`abs(${a})`);
    case "floor":
    case "ceil":
      return type.kind === "int" || type.kind === "bigint" ? a : typed(`${operator}(${a})`);
    case "round":
      return typed(`round(${a}, ${b}::INTEGER)`);
    case "convert":
      return conversion(a, args[0]?.type ?? type, type);
    case "lower":
    case "upper":
    case "trim":
    case "length":
    case "contains":
    case "replace":
      return `${operator}(${all})`;
    case "concat":
      return all.join(" || ");
    case "startsWith":
      return `starts_with(${all})`;
    case "endsWith":
      return `ends_with(${all})`;
    case "matches":
      return `regexp_matches(${all})`;
    case "substring":
      return `substring(${a}, ${b} + 1, ${c})`;
    case "epochMs":
      return `epoch_us(${a}) // 1000`;
    case "shift":
      return `make_timestamptz(epoch_us(${a}) + ${b} * 1000)`;
    case "datePart":
      return typed(`date_part(${b}, timezone(${c}, ${a}))`);
    case "field":
      return `struct_extract(${a}, ${b})`;
  }
}
