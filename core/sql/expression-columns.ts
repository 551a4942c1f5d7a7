import { type DataType, describeType } from "../base/schema/data-type.ts";
import type { ExprNode } from "../plan/expressions/expr-node.ts";
import { exprText, inputsIn } from "../plan/expressions/expr-text.ts";
import { canFail, findCall, hasTemplate } from "../plan/expressions/fallible.ts";
import { zoneRemedy, zonesIn } from "../plan/expressions/zone.ts";
import type { ComputedColumn } from "./checked-columns.ts";
import { exprSql } from "./expr-sql.ts";
import { zoneSql } from "./expressions/zone.ts";
import { jsonSql } from "./json-sql.ts";
import { quote } from "./text.ts";

/** A reason quotes this much of an expression, and of each value. The reject has the whole record beside it. */
const expressionLengthShown = 200;
const valueLengthShown = 80;

/** `subject` names the column in a reject's reason. */
export function expressionColumn(name: string, expr: ExprNode, subject: string): ComputedColumn {
  // A zone that Node.js knows may be too new for DuckDB, and that fails in a way that `try` misses, as a template can.
  const escapesTry = hasTemplate(expr) || findCall(expr, "zone") !== undefined;
  const check = canFail(expr)
    ? {
        type: expr.type,
        reason: withZoneReasons(expr, expressionReason(expr, subject)),
        hasTemplate: escapesTry,
      }
    : undefined;
  return { name, sql: exprSql(expr), check };
}

/** For example: `"total" can't be computed: qty.mul(cents) overflows where qty is 4294967295 and cents is …` */
function expressionReason(expr: ExprNode, subject: string): string {
  const values = [...inputsIn(expr)].map(
    ([text, input], at) => `${quote(` ${at === 0 ? "where" : "and"} ${text} is `)}, ${shownSql(input)}`,
  );
  const text = exprText(expr).slice(0, expressionLengthShown);
  const [problem, remedy] = failureOf(expr);
  return `concat(${[quote(`${subject} can't be computed: ${text} ${problem}`), ...values, quote(`. ${remedy}`)]})`;
}

/** What can go wrong with an expression, and what to do about it. */
function failureOf(expr: ExprNode): [problem: string, remedy: string] {
  if (findCall(expr, "zone")) return ["fails, or has an unknown time zone,", zoneRemedy];
  if (hasTemplate(expr)) {
    return [
      `fails, or gives no exact ${describeType(expr.type)},`,
      "Filter such values out before this step, or handle them in the template, as with TRY_CAST or round.",
    ];
  }
  const typed = findCall(expr, "as");
  if (typed) {
    return [
      typed === expr ? "finds a value of another type" : "finds a value of another type, or too large a number,",
      "Give .as a type that fits, or use .toInt(), .toFloat() or .toText(), which never fail.",
    ];
  }
  const orFilter = "or filter such values out before this step.";
  const conversion = findCall(expr, "toDecimal", "widen");
  if (!conversion || !canFail(conversion)) return ["overflows", `${widerThan(expr.type)}, ${orFilter}`];
  return [
    conversion === expr ? `doesn't fit ${describeType(expr.type)}` : "overflows",
    `Leave more digits before the point, with .toDecimal(precision, scale), ${orFilter}`,
  ];
}

/** Puts an unknown zone before any other reason. A zone whose own text can fail is left to that one, which doesn't compute it. */
function withZoneReasons(expr: ExprNode, otherwise: string): string {
  const cases = zonesIn(expr).flatMap(({ args: [text] }) => {
    if (!text || canFail(text)) return [];
    const value = exprSql(text);
    const name = exprText(text).slice(0, expressionLengthShown);
    const missing = `The time zone is missing: ${name} is null. Give it a default, as with .orElse("UTC"), or filter such records out before this step.`;
    const source = inputsIn(text).has(name) ? `, in ${name},` : "";
    const unknown = [shownSql(text), quote(`${source} is not a time zone. ${zoneRemedy}`)];
    return [
      `WHEN ${value} IS NULL THEN ${quote(missing)}`,
      `WHEN ${zoneSql(value, "TRY_CAST")} IS NULL THEN concat(${unknown})`,
    ];
  });
  return cases.length === 0 ? otherwise : `CASE ${cases.join(" ")} ELSE ${otherwise} END`;
}

function shownSql(value: ExprNode): string {
  return `coalesce(left(${jsonSql(exprSql(value), value.type)}::VARCHAR, ${valueLengthShown}), 'null')`;
}

/** Advice on what type to use when a value overflows this one. */
export function widerThan({ kind }: DataType): string {
  if (kind === "int") return "An int ends at 2^53 - 1. Use .toBigint(), .toDecimal(38, 0) or .toFloat() first";
  if (kind === "bigint") return "A bigint has 64 bits. Use .toDecimal(38, 0) or .toFloat() first";
  return kind === "decimal" ? "A decimal has 38 digits. Use .toFloat() first" : "Use .toFloat() first";
}
