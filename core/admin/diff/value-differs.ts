import { type DataType, isNumeric } from "../../base/schema/data-type.ts";
import { ident } from "../../sql/text.ts";
import { asInCsv } from "./csv-text.ts";
import { numberIn } from "./other-rows.ts";

export interface Leniency {
  /** Numbers that are at most this far apart are the same. */
  readonly tolerance: number;
  readonly isCsv: boolean;
}

/** The condition that a pair differs in a column. `text` is the other side's `textColumn`, if any value didn't fit. */
export function columnDiffers(name: string, type: DataType, text: string | undefined, leniency: Leniency): string {
  const before = `_before.${ident(name)}`;
  const after = `_after.${ident(name)}`;
  const { tolerance, isCsv } = leniency;
  const differs =
    isCsv && type.kind === "string"
      ? unlessIdentical(before, after, `${asInCsv(before)} IS DISTINCT FROM ${asInCsv(after)}`)
      : valuesDiffer(before, after, type, tolerance, 0);
  if (text === undefined) return differs;
  const number = numberIn(`_before.${text}`, type);
  // A number that doesn't fit an exact type is not equal to any that does, even if both round to one float.
  const mayAgree = isNumeric(type) && (type.kind === "float" || tolerance > 0);
  const unfitDiffers = mayAgree
    ? `${number} IS NULL OR ${floatsDiffer(number, `${after}::DOUBLE`, tolerance)}`
    : "true";
  return `CASE WHEN _before.${text} IS NULL THEN ${differs} ELSE ${unfitDiffers} END`;
}

/** Nearly all values are identical, and are spared any costlier test. */
function unlessIdentical(a: string, b: string, differs: string): string {
  return `CASE WHEN ${a} IS NOT DISTINCT FROM ${b} THEN false ELSE coalesce(${differs}, true) END`;
}

function valuesDiffer(a: string, b: string, type: DataType, tolerance: number, depth: number): string {
  switch (type.kind) {
    case "json":
      return unlessIdentical(a, b, `json_normalize(${a}) <> json_normalize(${b})`);
    case "struct": {
      const fields = Object.entries(type.fields).map(([name, field]) =>
        valuesDiffer(`(${a}).${ident(name)}`, `(${b}).${ident(name)}`, field, tolerance, depth),
      );
      return unlessIdentical(a, b, [`${a} IS NULL`, `${b} IS NULL`, ...fields].join(" OR "));
    }
    case "list": {
      const at = `_at${depth}`;
      const itemDiffers = valuesDiffer(`(${a})[${at}]`, `(${b})[${at}]`, type.item, tolerance, depth + 1);
      const differing = `list_filter(range(1, len(${a}) + 1), lambda ${at}: ${itemDiffers})`;
      return unlessIdentical(a, b, `len(${a}) <> len(${b}) OR len(${differing}) > 0`);
    }
    case "float":
      return floatsDiffer(a, b, tolerance);
    case "int":
    case "bigint":
    case "decimal":
      if (tolerance === 0) return `(${a} IS DISTINCT FROM ${b})`;
      return unlessIdentical(a, b, `try(abs(${a} - ${b}))::DOUBLE > ${double(tolerance)}`);
    case "string":
    case "boolean":
    case "timestamp":
      return `(${a} IS DISTINCT FROM ${b})`;
  }
}

/** As floats, 1.01 and 1 are a hair more than 0.01 apart, so the tolerance is widened by their own rounding. */
function floatsDiffer(a: string, b: string, tolerance: number): string {
  if (tolerance === 0) return `(${a} IS DISTINCT FROM ${b})`;
  const rounding = `${double(Number.EPSILON)} * greatest(abs(${a}), abs(${b}))`;
  return unlessIdentical(a, b, `NOT isfinite(${a} - ${b}) OR abs(${a} - ${b}) > ${double(tolerance)} + ${rounding}`);
}

function double(number: number): string {
  return `'${number}'::DOUBLE`;
}
