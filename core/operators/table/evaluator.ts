import { NetChanges } from "../../base/live/signed-rows.ts";
import { withSignOf } from "../../base/live/values.ts";
import { allTime } from "../../base/time/ranges.ts";
import { during } from "../../sql/text.ts";
import type { Evaluator } from "../operator.ts";
import type { TableStep } from "./step.ts";
import { TableState } from "./table-state.ts";
import { rowsAsOf } from "./versions-sql.ts";

export const tableEvaluator: Evaluator<TableStep> = {
  rows: async (step, { times, inputRows }) =>
    during(rowsAsOf(step, await inputRows(step.input, [allTime]), allTime.to), times),

  live(step, wiring) {
    const state = new TableState(step, { count: 1, lookBackMs: 0 }, wiring);
    return {
      retracts: true,
      async push([stored = []], push) {
        const changes = new NetChanges();
        for (const [key, versions] of await state.begin(stored, push)) {
          const before = state.rowAt(key, allTime.to);
          state.add(key, versions);
          const after = state.rowAt(key, allTime.to);
          state.trim(key);
          if (before) changes.add(withSignOf(before, -1));
          if (after) changes.add(withSignOf(after, 1));
        }
        return changes.rows();
      },
    };
  },
};
