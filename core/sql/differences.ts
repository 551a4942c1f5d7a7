import type { Schema } from "../base/schema/data-type.ts";
import { ident } from "./text.ts";

/**
 * Conditions, any of which makes two rows differ. A sum of floats depends on the order of its rows, so floats within
 * the share `tolerance` of each other count as equal.
 */
export function differences(columns: Schema, left: string, right: string, tolerance: number): string[] {
  return Object.entries(columns).flatMap(([name, type]) => {
    const a = `${left}.${ident(name)}`;
    const b = `${right}.${ident(name)}`;
    if (type.kind === "struct")
      return [`(${a} IS NULL) <> (${b} IS NULL)`, ...differences(type.fields, a, b, tolerance)];
    const isClose = `coalesce(isfinite(${a} - ${b}) AND abs(${a} - ${b}) <= ${tolerance} * greatest(abs(${a}), 1), false)`;
    return [`(${a} IS DISTINCT FROM ${b}${type.kind === "float" ? ` AND NOT ${isClose}` : ""})`];
  });
}
