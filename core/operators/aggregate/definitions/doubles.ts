import { decimalText, type Value } from "../../../base/live/values.ts";
import type { DataType } from "../../../base/schema/data-type.ts";

// DuckDB's casts to DOUBLE give the nearest double, as `Number` does, except from a 128-bit integer.

/** DuckDB would read the bare digits as a decimal. */
export function doubleSql(value: number): string {
  return `'${value}'::DOUBLE`;
}

/** SQL's `value::DOUBLE`, for values of one numeric type. */
export function doubleCaster(type: DataType): (value: Value) => number {
  if (type.kind !== "decimal") return Number;
  return (units) => decimalToDouble(units as bigint, type.precision, type.scale);
}

/** The two 64-bit halves are rounded each by itself, and a small negative number goes by its complement. */
export function hugeintToDouble(value: bigint): number {
  const upper = value >> 64n;
  if (upper === -1n) return -Number(-value - 1n) - 1;
  return Number(BigInt.asUintN(64, value)) + Number(upper) * 2 ** 64;
}

/** A decimal with more digits than this is held as a HUGEINT. */
const bigintDigitsMax = 18;
/** A double holds the powers of ten up to here exactly. */
const exactPowersOfTen = Array.from({ length: 23 }, (_, scale) => Number(`1e${scale}`));

export function decimalToDouble(units: bigint, precision: number, scale: number): number {
  if (scale === 0 && precision > bigintDigitsMax) return hugeintToDouble(units);
  const dividend = Number(units);
  const divisor = exactPowersOfTen[scale];
  // Dividing one exact double by another rounds only once, and is quicker than going through text.
  return divisor && Number.isSafeInteger(dividend) ? dividend / divisor : Number(decimalText(units, scale));
}
