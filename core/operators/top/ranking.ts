import type { Order } from "../../base/live/sorted-list.ts";
import type { LiveRow } from "../../base/live/values.ts";
import { comparatorOf, compareRows } from "../../base/live/values.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import type { Relation } from "../../sql/text.ts";
import { partitionBy } from "../../sql/text.ts";
import type { TopStep } from "./step.ts";

/** Whether the step divides rows into new windows, and so adds `windowStart` and `windowEnd` to them. */
export function hasWindowOfItsOwn({ window }: TopStep): boolean {
  return window.kind !== "own" && window.kind !== "all";
}

/** The best rows of each window and group. `windowed` has a row for each of the input's in each window, with `_start`. */
export function bestRows(step: TopStep, windowed: Relation): Relation {
  const edges = step.window.kind === "rowCalendar" ? ["_start", "_end"] : ["_start"];
  const order = `${partitionBy([...edges, ...step.keys])} ORDER BY ${exprSql(step.by)} DESC NULLS LAST, _time, _id`;
  return `(FROM ${windowed} QUALIFY row_number() OVER (${order}) <= ${step.count})`;
}

/** The same order on the live path, for rows whose last value is the one that they are ranked by. */
export function rankOrder(step: TopStep): Order<LiveRow> {
  const compare = comparatorOf(step.by.type);
  return (a, b) => {
    const first = a.values.at(-1) ?? null;
    const second = b.values.at(-1) ?? null;
    const byValue =
      first === null || second === null ? Number(first === null) - Number(second === null) : compare(second, first);
    return byValue || compareRows(a, b);
  };
}
