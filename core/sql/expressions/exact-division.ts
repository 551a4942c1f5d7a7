import { decimalText } from "../../base/live/values.ts";
import type { DataType } from "../../base/schema/data-type.ts";
import { decimalDigitsMax, scaleOf } from "../../plan/expressions/widening.ts";
import { bind } from "../text.ts";
import { castSql, powerOfTen, widestDecimal } from "./casts.ts";
import { binary, type Call, type OperatorForms } from "./forms.ts";
import { checkedDecimal } from "./range-checks.ts";

// DuckDB divides decimals as floats, so both forms divide whole numbers of units: 2.01 is 201 hundredths.

export const exactDivisionOperators = {
  divExactly: {
    sql: ([a, b], call) => {
      const operands = `struct_pack(a := ${unitsSql(a, call.args[0]?.type)}, b := nullif(${unitsSql(b, call.args[1]?.type)}, 0))`;
      const size = roundedQuotientSql("abs(_units.a)", "abs(_units.b)", shiftOf(call));
      const units = bind("_units", operands, `(${size}) * sign(_units.a) * sign(_units.b)`);
      const scale = scaleOf(call.type);
      const unit = castSql(call.type, `'${decimalText(1n, scale)}'`);
      return castSql(call.type, `${castSql(widestDecimal(0), units)} * ${unit}`);
    },
    live: ([a, b], call) => {
      const shift = shiftOf(call);
      const dividendFactor = powerOfTen(Math.max(shift, 0));
      const divisorFactor = powerOfTen(Math.max(-shift, 0));
      return binary<number | bigint>(a.live, b.live, (x, y) => {
        const divisor = BigInt(y) * divisorFactor;
        return divisor === 0n ? null : checkedDecimal(roundedQuotient(BigInt(x) * dividendFactor, divisor));
      });
    },
  },
} satisfies Record<string, OperatorForms>;

/** The nearest whole number to a quotient, with a half going away from zero. */
export function roundedQuotient(dividend: bigint, divisor: bigint): bigint {
  const doubled = (2n * dividend) / divisor;
  return (doubled + (doubled < 0n ? -1n : 1n)) / 2n;
}

/** The power of ten that turns a quotient of the operands' units into the result's units. */
function shiftOf({ type, args }: Call): number {
  const [dividend = 0, divisor = 0] = args.map((arg) => scaleOf(arg.type));
  return scaleOf(type) + divisor - dividend;
}

/** A decimal goes through its text, since multiplying it by a power of ten could overflow. */
function unitsSql(value: string, type: DataType | undefined): string {
  return type && scaleOf(type) > 0 ? `replace((${value})::VARCHAR, '.', '')::HUGEINT` : `(${value})::HUGEINT`;
}

const hugeint = (value: bigint): string => `'${value}'::HUGEINT`;

/** SQL for `a * 10^shift / b`, rounded, where neither is negative. It fails only if the result is too large. */
function roundedQuotientSql(a: string, b: string, shift: number): string {
  if (shift < 0) {
    const step = powerOfTen(-shift);
    return `(${a} // ${b} + ${hugeint(step / 2n)}) // ${hugeint(step)}`;
  }
  const long = longDivisionSql(`${a}::UHUGEINT`, `${b}::UHUGEINT`, shift);
  if (shift > decimalDigitsMax) return long;
  // The scaled dividend has at most 38 digits here, which leaves room in 128 bits for half of the divisor.
  const short = `(${a} * ${hugeint(powerOfTen(shift))} + ${b} // 2) // ${b}`;
  return `CASE WHEN ${a} < ${hugeint(powerOfTen(decimalDigitsMax - shift))} THEN ${short} ELSE ${long} END`;
}

/** A remainder is less than its divisor, so below this divisor it can be multiplied by `stepDigits` powers of ten at once. */
const stepDigits = 18;
const smallDivisorLimit = powerOfTen(decimalDigitsMax - stepDigits);

/**
 * The same where `a * 10^shift` may not fit in 128 bits. It keeps that product as a quotient and a remainder, and builds it
 * in steps that each multiply it and may add `a`. With a large divisor they can only double it, once for each bit of
 * `10^shift`. No sum then passes three times `b`, which fits a UHUGEINT.
 */
function longDivisionSql(a: string, b: string, shift: number): string {
  const step = (times: bigint, plus: string): string => `['${times}', '${plus}']`;
  const byBits = [...powerOfTen(shift).toString(2)].map((bit) => step(2n, bit));
  const byDigits = [step(1n, "1")];
  for (let left = shift; left > 0; left -= stepDigits) byDigits.push(step(powerOfTen(Math.min(left, stepDigits)), "0"));
  const steps = `CASE WHEN ${b} < '${smallDivisorLimit}'::UHUGEINT THEN [${byDigits}]::UHUGEINT[][] ELSE [${byBits}]::UHUGEINT[][] END`;
  const sum = `(_step[1] * _so_far.remainder + _step[2] * (${a} % ${b}))`;
  const quotient = `_step[1] * _so_far.quotient + _step[2] * (${a} // ${b}) + ${sum} // ${b}`;
  const next = `struct_pack(quotient := ${quotient}, remainder := ${sum} % ${b})`;
  const start = "struct_pack(quotient := 0::UHUGEINT, remainder := 0::UHUGEINT)";
  const product = `list_reduce(${steps}, lambda _so_far, _step: ${next}, ${start})`;
  return bind("_product", product, `(_product.quotient + (2 * _product.remainder) // ${b})::HUGEINT`);
}
