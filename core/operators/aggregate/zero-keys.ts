import type { Value } from "../../base/live/values.ts";
import type { Relation } from "../../sql/text.ts";
import { ident } from "../../sql/text.ts";
import type { AggregateStep } from "./step.ts";

// Zero and minus zero are one group. Its key is always zero, or its row would depend on which record was read first.

export function withPlainZerosSql({ keys, columns }: AggregateStep, rows: Relation): Relation {
  const floats = keys.filter((key) => columns[key]?.kind === "float").map(ident);
  if (floats.length === 0) return rows;
  return `(SELECT * REPLACE (${floats.map((key) => `${key} + 0.0 AS ${key}`)}) FROM ${rows})`;
}

/** The same for the values of a live group's keys. */
export function withPlainZeros(keys: readonly Value[]): Value[] {
  return keys.map((key) => (key === 0 ? 0 : key));
}
