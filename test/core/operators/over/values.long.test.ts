import { test } from "vitest";
import { setLimits } from "../../set-limits.ts";
import { expectEveryAggregateToAgree } from "./history.ts";

const latenesses = [0, 0, 15, 0, 100, 3, 1000, 0, 40, 300];

test.each([1, 11, 300, 2500, Infinity].flatMap((withinMs) => [1, 5, 32].map((rowsMin) => [withinMs, rowsMin])))(
  "within %d ms, with a checkpoint every %d rows, many ticks agree with a re-run",
  (withinMs, rowsMin) => {
    // Small pages have a sweep carry its frame from one to the next.
    setLimits({ runningRowsMin: rowsMin, runningRowsMax: 3 * rowsMin, runningLookBackMs: 20, pageRows: 500 });
    const ticks = Array.from({ length: 30 }, (_, at) => [5 + ((at * 37) % 90), latenesses[at % latenesses.length]]);
    return expectEveryAggregateToAgree(withinMs, [[1000, 500], ...ticks], { retracts: rowsMin === 5 });
  },
);
