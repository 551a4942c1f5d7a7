import { type LiveRow, positionsOf } from "../../base/live/values.ts";
import { Keying } from "../common/live/keying.ts";
import type { Wiring } from "../common/live/live-operator.ts";
import type { KeyedState } from "../common/state/keyed-state.ts";
import { type Timeline, timelineShape } from "../common/state/timeline.ts";
import type { Step } from "../step.ts";

/** One side of a join: how its rows are keyed, and those that it has. */
export interface JoinSide {
  readonly keying: Keying;
  readonly state: KeyedState<Timeline>;
  /** As in SQL, a null key equals no other, so such a row is never kept. */
  hasKey(row: LiveRow): boolean;
}

export function sideOf(input: Step, keys: readonly string[], wiring: Wiring): JoinSide {
  const keying = new Keying(input, keys);
  const positions = positionsOf(input.columns, keys);
  return {
    keying,
    state: wiring.newState(timelineShape(wiring, input, keying)),
    hasKey: ({ values }) => positions.every((at) => values[at] !== null),
  };
}
