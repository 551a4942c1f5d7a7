import { allTime, hull, size, union, widen } from "../../base/time/ranges.ts";
import { hasNoExpressions, hasOneInput, staysShared } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import type { ProcessStep } from "./step.ts";

export const processAnalysis: Analysis<ProcessStep> = {
  ...hasOneInput,
  ...hasNoExpressions,
  ...staysShared,
  isStateful: true,
  runsUserCode: true,
  checksItsInput: true,
  materialisesInput: () => true,
  timeOrigin: (step) => ({ inputs: [step.input] }),
  // A record can change its key's state, and so every later row. A timer adds only its own rows as the horizon passes it,
  // since any later record of its key has had it called already, or else waits for the horizon too.
  affectedTimes: (step, changed) =>
    union(
      changed.savedState ? [] : widen(changed.inInput(step.input), 0, size([allTime])),
      changed.timers?.(step.name) ?? [],
    ),
  inputTimes: (_step, output) => [widen(hull(output), size([allTime]), 0)],
  distortedTimes: (step, missing) => missing.affectedIn(step),

  // Only by the first key, since that is the one by which a shard picks out its saved calls.
  shard(step, sharder) {
    const [key] = step.keys;
    return key === undefined ? undefined : sharder.inputsByColumn(step, key);
  },
  // The user's function may emit any value in any column.
  shardByColumn: () => undefined,
};
