import { decimalText } from "../../base/live/values.ts";
import type { DataType } from "../../base/schema/data-type.ts";
import { needsSql } from "./forms.ts";

// Numbers as DuckDB writes them.

/** Outside these sizes, DuckDB's cast writes an exponent. */
const plainFloats = { from: 1e-4, to: 1e16 };

/** As a cast to VARCHAR writes it. */
export function floatText(value: number): string {
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  const size = Math.abs(value);
  // This also leaves NaN to DuckDB, which shows its sign.
  if (!(size >= plainFloats.from && size < plainFloats.to)) throw needsSql;
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

/** As DuckDB's JSON writes it, except that minus zero is written as zero. */
export function floatJson(value: number): string {
  const text = String(value);
  if (text.includes("e")) return text.replace("+", "");
  return Number.isInteger(value) ? `${text}.0` : text;
}

/** A decimal type with no digits before the point is written with no zero there: ".50". */
export function decimalWriter({ precision, scale }: Extract<DataType, { kind: "decimal" }>): (units: bigint) => string {
  if (precision === scale) return (units) => decimalText(units, scale).replace("0.", ".");
  return (units) => decimalText(units, scale);
}
