import type { DataType } from "../../base/schema/data-type.ts";
import { timestampRange } from "../../base/time/instant.ts";
import { decimalDigitsMax } from "../../plan/expressions/widening.ts";
import { needsSql } from "./forms.ts";

// Each of these gives a value back if its type can hold it, and otherwise leaves the row to DuckDB.

const decimalLimit = 10n ** BigInt(decimalDigitsMax);

/** DuckDB has 64 bits for an int within an expression, and a number past 2^53 may already have been rounded. */
export function checkedInt(value: number): number {
  if (!Number.isSafeInteger(value)) throw needsSql;
  // The sum turns minus zero, which no int is, into zero.
  return value + 0;
}

export function fitsBigint(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}

export function checkedBigint(value: bigint): bigint {
  if (!fitsBigint(value)) throw needsSql;
  return value;
}

/** Every decimal that is computed has the greatest precision. */
export function checkedDecimal(units: bigint): bigint {
  if (units >= decimalLimit || units <= -decimalLimit) throw needsSql;
  return units;
}

export function checkedTime(ms: number): number {
  if (ms < timestampRange.from || ms >= timestampRange.to) throw needsSql;
  return ms;
}

/** The range check for one of the two types whose values are held as bigints. */
export function bigintCheckOf(type: DataType): (value: bigint) => bigint {
  return type.kind === "decimal" ? checkedDecimal : checkedBigint;
}
