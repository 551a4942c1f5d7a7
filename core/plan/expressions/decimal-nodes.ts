import { z } from "zod";
import { checkOptions } from "../../base/check-options.ts";
import { invalid } from "../../base/errors.ts";
import type { DataType } from "../../base/schema/data-type.ts";
import { call, describeNode, type ExprNode, expectKind, toNode } from "./expr-node.ts";
import { jsonTextNode } from "./json-nodes.ts";
import { decimalDigitsMax } from "./widening.ts";

/** Beside this type, a bare number or its text is a decimal with just the digits that it has. */
const anyDecimal = { kind: "decimal", precision: decimalDigitsMax, scale: 0, nullable: false } as const;

const divisionShape = z.strictObject({
  scale: z
    .int()
    .min(0)
    .max(decimalDigitsMax - 1),
});

/** The right operand of arithmetic. Text can only be meant as a decimal there, as in `cents.mul("0.19")`. */
export function operandNode(value: unknown, beside: DataType): ExprNode {
  return toNode(value, typeof value === "string" ? anyDecimal : beside);
}

export function exactQuotientNode(dividend: ExprNode, divisor: unknown, options: { readonly scale: number }): ExprNode {
  checkOptions(divisionShape, options);
  const right = toNode(typeof divisor === "number" ? withoutExponent(divisor) : divisor, anyDecimal);
  const type: DataType = { ...anyDecimal, scale: options.scale };
  return call("divExactly", type, [expectExact(dividend), expectExact(right)], true);
}

/** JavaScript writes 0.0000001 as 1e-7, which would be taken for a float. */
function withoutExponent(number: number): string | number {
  if (!Number.isFinite(number)) return number;
  return number.toLocaleString("en-US", { useGrouping: false, maximumSignificantDigits: 21 });
}

function expectExact(operand: ExprNode): ExprNode {
  if (expectKind(operand, "number", "div").type.kind !== "float") return operand;
  throw invalid(
    `div with a scale is exact, and ${describeNode(operand)} is a float.`,
    "Convert it first with .toDecimal(precision, scale), or leave the scale out.",
  );
}

export function toDecimalNode(value: ExprNode, precision: number, scale: number): ExprNode {
  const isWhole = Number.isInteger(precision) && Number.isInteger(scale);
  if (!isWhole || precision < 1 || precision > decimalDigitsMax || scale < 0 || scale > precision) {
    throw invalid(
      `toDecimal(${precision}, ${scale}) can't be stored.`,
      `Use a precision of 1 to ${decimalDigitsMax} and a scale from 0 to it, such as toDecimal(12, 2).`,
    );
  }
  checkNoTinyLiteral(value);
  const type: DataType = { ...anyDecimal, precision, scale };
  const given = value.type.kind === "json" ? jsonTextNode(value) : value;
  if (given.type.kind === "string") return call("toDecimal", type, [given], true);
  return call("toDecimal", type, [expectKind(given, "number", "toDecimal")]);
}

/**
 * Beside a decimal, a bare number that JavaScript writes with an exponent is a float. That can't change without changing
 * the versions of stored jobs, but a result that is asked to be exact must not come through one.
 */
function checkNoTinyLiteral(value: ExprNode): void {
  if (value.kind !== "call" || value.type.kind !== "float" || value.operator === "div") return;
  const literal = value.args.find((arg) => arg.kind === "literal" && arg.type.kind === "float");
  if (literal?.kind === "literal" && value.args.some((arg) => arg.type.kind === "decimal")) {
    const digits = withoutExponent(Number(literal.text));
    throw invalid(
      `The bare number ${digits} makes a float of the decimal beside it.`,
      `Write it as text: "${digits}".`,
    );
  }
  value.args.forEach(checkNoTinyLiteral);
}
