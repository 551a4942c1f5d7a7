import type { DataType } from "../../base/schema/data-type.ts";
import { scaleOf } from "../../plan/expressions/widening.ts";
import { castSql, castTo, powerOfTen } from "./casts.ts";
import { type LiveExpr, needsSql, type Operand, type OperatorForms, unary } from "./forms.ts";
import { bigintCheckOf, checkedDecimal, checkedInt } from "./range-checks.ts";

/** Past this many places on either side of the point, a power of ten overflows a bigint, and DuckDB has special cases. */
const placesMax = 18;

export const roundingOperators = {
  floor: toWhole("floor", (units, rest, one) => (rest < 0n ? units - rest - one : units - rest)),
  ceil: toWhole("ceil", (units, rest, one) => (rest > 0n ? units - rest + one : units - rest)),
  round: {
    sql: ([a, places], { type }) => castSql(type, `round(${a}, ${places}::INTEGER)`),
    live: ([a, { constant: places }], { type }) => {
      if (typeof places !== "number" || Math.abs(places) > placesMax) return undefined;
      return type.kind === "float" ? unary(a.live, floatRounder(places)) : roundExactly(a, places, type);
    },
  },
} satisfies Record<string, OperatorForms>;

/** `ofDecimal` is given a decimal's units, those of them that are after the point, and the units of the number 1. */
function toWhole(
  name: "floor" | "ceil",
  ofDecimal: (units: bigint, rest: bigint, one: bigint) => bigint,
): OperatorForms {
  return {
    sql: ([a], { type }) => (type.kind === "int" || type.kind === "bigint" ? a : castSql(type, `${name}(${a})`)),
    live: ([a], { type }) => {
      if (type.kind === "float") return unary(a.live, Math[name]);
      if (type.kind !== "decimal") return castTo(type, a);
      const one = powerOfTen(type.scale);
      return unary<bigint>(a.live, (units) => checkedDecimal(ofDecimal(units, units % one, one)));
    },
  };
}

/** These are DuckDB's steps, with their rounding errors: 1.005 to two places is 1. */
function floatRounder(places: number): (value: number) => number {
  const factor = Number(powerOfTen(Math.abs(places)));
  // Math.round takes a half upwards, and DuckDB takes it away from zero.
  const round = (value: number): number => Math.sign(value) * Math.round(Math.abs(value));
  return (value) => {
    const rounded = places < 0 ? round(value / factor) * factor : round(value * factor) / factor;
    if (!Number.isFinite(rounded)) throw needsSql;
    return rounded;
  };
}

/** Rounds an int, a bigint or a decimal, with a half going away from zero. */
function roundExactly(operand: Operand, places: number, type: DataType): LiveExpr | undefined {
  const from = operand.type;
  if (places >= scaleOf(from)) return castTo(type, operand);
  // When it rounds away more digits than a decimal has, DuckDB gives zero, even for null.
  if (from.kind === "decimal" && from.scale - places > from.precision) return undefined;
  const step = powerOfTen(scaleOf(from) - places);
  const half = step / 2n;
  const checked = bigintCheckOf(type);
  // DuckDB adds the half first, and that can overflow even if the result would fit.
  const round = (units: bigint): bigint => (checked(units < 0n ? units - half : units + half) / step) * step;
  if (type.kind === "int") return unary<number>(operand.live, (value) => checkedInt(Number(round(BigInt(value)))));
  return unary(castTo(type, operand), round);
}
