import { NetChanges } from "../../base/live/signed-rows.ts";
import { compareRows, withSignOf } from "../../base/live/values.ts";
import { allTime } from "../../base/time/ranges.ts";
import { Keying } from "../common/live/keying.ts";
import type { LiveOperator, Wiring } from "../common/live/live-operator.ts";
import { firstRowDuring, insertRow, removeRow, timelineShape } from "../common/state/timeline.ts";
import type { DistinctStep } from "./step.ts";

/**
 * The live form of a `distinct` with no end, over an input that retracts nothing. A duplicate can then never become its
 * key's first row, so the state is just the step's own rows: one for each key, however many duplicates there have been.
 */
export function liveFirstEver(step: DistinctStep, wiring: Wiring): LiveOperator {
  const keying = new Keying(step.input, step.keys);
  const state = wiring.newState(timelineShape(wiring, step, keying));
  return {
    retracts: true,
    async push([input = []], push) {
      const rows = await keying.apply(input, push);
      await state.require([allTime], push);
      const changes = new NetChanges();
      for (const row of rows) {
        const first = firstRowDuring(state.read(row.key), allTime);
        if (first && compareRows(first, row) < 0) continue;
        const timeline = state.write(row.key, row.time);
        if (first) {
          removeRow(timeline, first);
          changes.add(withSignOf(first, -1));
        }
        insertRow(timeline, row);
        changes.add(row);
      }
      return changes.rows();
    },
  };
}
