import { type Schema, typeIn } from "../../base/schema/data-type.ts";
import { ident, type Relation } from "../../sql/text.ts";
import type { AggregateStep } from "../step.ts";
import { countPart, type Part, partsOf } from "./function-partials.ts";

function columnsOf(step: AggregateStep, sign?: string): [string, Part][] {
  const own = Object.values(step.aggregates).flatMap((aggregate, at) =>
    partsOf(aggregate, sign).parts.map((part, index): [string, Part] => [`_p${at}_${index}`, part]),
  );
  return [["_rows", countPart("", sign)], ...own];
}

export function subtracts(step: AggregateStep): boolean {
  return Object.values(step.aggregates).every((aggregate) => partsOf(aggregate).subtracts);
}

/** Parts for each group and each value of the `frame` expressions, which are named by their keys. */
export function makeParts(
  step: AggregateStep,
  rows: Relation,
  frame: Readonly<Record<string, string>>,
  sign?: string,
): Relation {
  const groups = [...Object.entries(frame).map(([name, value]) => `${value} AS ${name}`), ...step.keys.map(ident)];
  const parts = columnsOf(step, sign).map(([name, part]) => `${part.make} AS ${name}`);
  return `(SELECT ${[...groups, ...parts]} FROM ${rows} GROUP BY ${groups.map((_, at) => at + 1)})`;
}

/** One row of parts for each window and group. */
export function mergeParts(step: AggregateStep, parts: Relation): Relation {
  const groups = ["_start", "_end", ...step.keys.map(ident)];
  const merged = columnsOf(step).map(([name, part]) => `${part.merge(name)} AS ${name}`);
  return `(SELECT ${[...groups, ...merged]} FROM ${parts} GROUP BY ${groups})`;
}

/** Gives parts the `_time` and `_id` of the rows that they become. */
export function identifyParts(step: AggregateStep, parts: Relation): Relation {
  const window = step.window.kind === "all" ? "''" : "(_start // 1000)::VARCHAR";
  return `(SELECT *, _start AS _time, ${window} || ${keyText(step.columns, step.keys)} AS _id FROM ${parts})`;
}

export function finishParts(step: AggregateStep, parts: Relation, extra: readonly string[] = []): Relation {
  const frame = step.window.kind === "all" ? [] : windowColumns;
  const values = Object.entries(step.aggregates).map(([name, aggregate], at) => {
    const { parts: own, finish } = partsOf(aggregate);
    return `${finish(own.map((_, index) => `_p${at}_${index}`))} AS ${ident(name)}`;
  });
  return `(SELECT ${[...frame, ...step.keys.map(ident), ...values, "_time", "_id", ...extra]} FROM ${parts})`;
}

export const windowColumns = ['make_timestamptz(_start) AS "windowStart"', 'make_timestamptz(_end) AS "windowEnd"'];

/** A group's key as text, different for any two groups. */
export function keyText(columns: Schema, keys: readonly string[]): string {
  const values = keys.map((key) => {
    const kind = typeIn(columns, key)?.kind;
    if (kind === "timestamp") return `epoch_us(${ident(key)}) // 1000`;
    // Zero and minus zero are one group.
    if (kind === "float") return `${ident(key)} + 0.0`;
    // JSON would round a decimal.
    return kind === "decimal" || kind === "struct" || kind === "list" ? `${ident(key)}::VARCHAR` : ident(key);
  });
  return `json_array(${values})::VARCHAR`;
}
