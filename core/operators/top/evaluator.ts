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
  const addsWindowColumns = step.window.kind !== "own" && step.window.kind !== "all";
  const kept = Object.keys(step.columns).filter(
    (name) => !addsWindowColumns || (name !== "windowStart" && name !== "windowEnd"),
  );
  const order = `${partitionBy(["_start", ...step.keys])} ORDER BY ${exprSql(step.by)} DESC NULLS LAST, _time, _id`;
  const best = `(FROM ${windowed} QUALIFY row_number() OVER (${order}) <= ${step.count})`;
  // One row can be in several windows, so its id names the window. That goes last, so that ids still sort by position.
  const id = addsWindowColumns ? "_id || '@' || (_start // 1000)" : "_id";
  return `(SELECT ${[...(addsWindowColumns ? windowColumns : []), ...kept.map(ident)]}, _start AS _time, ${id} AS _id FROM ${best})`;
}
