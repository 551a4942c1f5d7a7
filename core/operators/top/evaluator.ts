import { exprSql } from "../../sql/expr-sql.ts";
import { ident, partitionBy, type Relation } from "../../sql/text.ts";
import { keyedEvaluator } from "../common/evaluation/by-key.ts";
import { duringChecked } from "../common/evaluation/checked-rows.ts";
import { assignWindows, windowColumns } from "../common/evaluation/windows.ts";
import type { TopStep } from "./step.ts";

export const topEvaluator = keyedEvaluator<TopStep>(async ({ task }, step, input, times) => {
  const windowed = await assignWindows(task.sql, step, input, "_time");
  return duringChecked(step.input, topSql(step, windowed), times);
});

/** `windowed` has a row for each of the input's in each window, with `_start` and `_end`. */
function topSql(step: TopStep, windowed: Relation): Relation {
  const framed = step.window.kind !== "own" && step.window.kind !== "all";
  const kept = Object.keys(step.columns).filter((name) => !framed || (name !== "windowStart" && name !== "windowEnd"));
  const order = `${partitionBy(["_start", ...step.keys])} ORDER BY ${exprSql(step.by)} DESC NULLS LAST, _time, _id`;
  const best = `(FROM ${windowed} QUALIFY row_number() OVER (${order}) <= ${step.count})`;
  // The window goes last, so that ties with other rows still break by position.
  const id = framed ? "_id || '@' || (_start // 1000)" : "_id";
  return `(SELECT ${[...(framed ? windowColumns : []), ...kept.map(ident)]}, _start AS _time, ${id} AS _id FROM ${best})`;
}
