import { NetChanges, timesOfRows } from "../../base/live/signed-rows.ts";
import { firstItemFrom, lastItemBefore } from "../../base/live/sorted-list.ts";
import type { LiveRow, SignedRow } from "../../base/live/values.ts";
import { compareRows, withSignOf } from "../../base/live/values.ts";
import { foreverMs } from "../../base/time/duration.ts";
import { widen } from "../../base/time/ranges.ts";
import { micros, partitionBy } from "../../sql/text.ts";
import { duringChecked } from "../common/evaluation/checked-rows.ts";
import { rowsByKey } from "../common/evaluation/sessions.ts";
import { Keying } from "../common/live/keying.ts";
import type { Timeline } from "../common/state/timeline.ts";
import { applyChange, timelineShape } from "../common/state/timeline.ts";
import type { Evaluator } from "../operator.ts";
import { liveFirstEver } from "./first-ever.ts";
import type { DistinctStep } from "./step.ts";

export const distinctEvaluator: Evaluator<DistinctStep> = {
  rows: (step, request) =>
    rowsByKey(step, request, async (input) => {
      const previous = `lag(_time) OVER (${partitionBy(step.keys)} ORDER BY _time, _id)`;
      const firsts = `(FROM ${input} QUALIFY coalesce(_time - ${previous} > ${micros(step.withinMs)}, true))`;
      return duringChecked(step.input, firsts, request.times);
    }),

  live(step, wiring) {
    if (step.withinMs === foreverMs && !wiring.mayRetract(step.input)) return liveFirstEver(step, wiring);
    const keying = new Keying(step.input, step.keys);
    const state = wiring.newState(timelineShape(wiring, step.input, keying));
    return {
      retracts: true,
      async push([input = []], push) {
        const rows = await keying.apply(input, push);
        await state.require(widen(timesOfRows(rows), step.withinMs, step.withinMs), push);
        const changes = new NetChanges();
        for (const row of rows) applyToKey(step, state.write(row.key, row.time), row, changes);
        return changes.rows();
      },
    };
  },
};

/** A change decides whether its own row is a duplicate, and whether the one after it is. */
function applyToKey({ withinMs }: DistinctStep, timeline: Timeline, change: SignedRow, changes: NetChanges): void {
  const previous = lastItemBefore(timeline.rows, (row) => compareRows(row, change) < 0);
  const next = firstItemFrom(timeline.rows, (row) => compareRows(row, change) <= 0);
  const isKept = (row: LiveRow, after: LiveRow | undefined): boolean => !after || row.time - after.time > withinMs;
  if (isKept(change, previous)) changes.add(change);
  const hidesNext = next !== undefined && isKept(next, previous) && !isKept(next, change);
  if (hidesNext) changes.add(withSignOf(next, change.sign > 0 ? -1 : 1));
  applyChange(timeline, change);
}
