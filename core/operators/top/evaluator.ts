import { ident, type Relation } from "../../sql/text.ts";
import { duringChecked } from "../common/evaluation/checked-rows.ts";
import { inKeyPasses } from "../common/evaluation/key-passes.ts";
import { rowsByKey } from "../common/evaluation/sessions.ts";
import { assignWindows, windowColumns } from "../common/evaluation/windows.ts";
import { SessionOperator } from "../common/live/by-session.ts";
import { WindowOperator } from "../common/live/by-window.ts";
import type { Evaluator } from "../operator.ts";
import { topReducer } from "./live.ts";
import { bestRows, hasWindowOfItsOwn } from "./ranking.ts";
import type { TopStep } from "./step.ts";

export const topEvaluator: Evaluator<TopStep> = {
  rows: (step, request) =>
    rowsByKey(step, request, (input) =>
      inKeyPasses(request.evaluation, step.keys, async (share) => {
        const windowed = await assignWindows(request.evaluation.task.sql, step, share(input), "_time");
        return duringChecked(step.input, topSql(step, windowed), request.times);
      }),
    ),

  live(step, wiring) {
    if (step.window.kind === "session")
      return new SessionOperator(step.input, step.window.gapMs, topReducer(step, false), wiring);
    return new WindowOperator(step, topReducer(step, wiring.mayRetract(step.input)), wiring);
  },
};

/** `windowed` has a row for each of the input's in each window, with `_start` and `_end`. */
function topSql(step: TopStep, windowed: Relation): Relation {
  const addsWindowColumns = hasWindowOfItsOwn(step);
  const kept = Object.keys(step.columns).filter(
    (name) => !addsWindowColumns || (name !== "windowStart" && name !== "windowEnd"),
  );
  const best = bestRows(step, windowed);
  // One row can be in several windows, so its id names the window. That goes last, so that ids still sort by position.
  const id = addsWindowColumns ? "_id || '@' || (_start // 1000)" : "_id";
  return `(SELECT ${[...(addsWindowColumns ? windowColumns : []), ...kept.map(ident)]}, _start AS _time, ${id} AS _id FROM ${best})`;
}
