import type { DataType } from "../../../base/schema/data-type.ts";

// DuckDB's sum of decimals fails past 38 digits. As whole numbers of their smallest unit, such as cents, they can be
// summed to any length, and held as text.

export function scaleOf(type: DataType | undefined): number {
  return type?.kind === "decimal" ? type.scale : 0;
}

/** A decimal's or an integer's units, as text. */
export function unitsSql(value: string): string {
  return `replace((${value})::VARCHAR, '.', '')`;
}

export function sumOfUnitsSql(units: string): string {
  return `sum(${units}::BIGNUM)::VARCHAR`;
}

/** The text of the decimal that has so many units. */
export function decimalTextSql(units: string, scale: number): string {
  if (scale === 0) return units;
  const digits = `(repeat('0', greatest(${scale + 1} - length(ltrim(${units}, '-')), 0)) || ltrim(${units}, '-'))`;
  const sign = `CASE WHEN starts_with(${units}, '-') THEN '-' ELSE '' END`;
  return `(${sign} || left(${digits}, -${scale}) || '.' || right(${digits}, ${scale}))`;
}
