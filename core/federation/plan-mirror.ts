import { allTime, intersect, type Ranges, since, subtract, union } from "../base/time/ranges.ts";
import type { MirrorState } from "../catalog/job/mirror-state.ts";
import type { AnswerOf, Changes } from "./messages.ts";

/** A mirror as it is to be committed. At all times but the `uncopied`, its rows are its site's as of its cursor. */
export interface MirrorPlan {
  readonly state: MirrorState;
  readonly uncopied: Ranges;
  /** The times whose rows have been found to be behind since the last commit. */
  readonly changed: Ranges;
}

/** The uncopied times that the other site still has rows for. */
export function timesToCopy({ state, uncopied }: MirrorPlan): Ranges {
  return intersect(uncopied, since(state.keptFrom));
}

/** Takes in the other site's word of what has changed, and of its status. */
export function afterChanges(plan: MirrorPlan, { changes, statuses, newest }: AnswerOf<"changes">): MirrorPlan {
  const { extent, ...status } = statuses;
  const next = withChanges(plan, changes);
  return { ...next, state: { ...next.state, status, extent, newest, problem: undefined } };
}

/** Takes in a reply of rows, which replace those at the times that were `sent`. */
export function afterCopy(plan: MirrorPlan, { changes, sent }: AnswerOf<"copy">): MirrorPlan {
  const { state, uncopied, changed } = withChanges(plan, changes);
  // The status is from a moment before the rows. If a settled row has changed in between, its status is not known.
  const unknown = subtract(changedSince(plan.state, changes).times, unsettledTimes(state));
  const status = { ...state.status, stale: union(state.status.stale, unknown) };
  return { state: { ...state, status }, uncopied: subtract(uncopied, sent), changed };
}

function withChanges({ state, uncopied, changed }: MirrorPlan, changes: Changes): MirrorPlan {
  const { times, byRecords } = changedSince(state, changes);
  const { cursor, keptFrom } = changes;
  return {
    state: { ...state, cursor, keptFrom, byRecords: union(state.byRecords, byRecords) },
    uncopied: union(uncopied, times),
    changed: union(changed, times),
  };
}

function changedSince(state: MirrorState, changes: Changes): { times: Ranges; byRecords: Ranges } {
  const before = state.cursor;
  const { cursor, times, byRecords, keptFrom } = changes;
  // In another series nothing says what has changed, or why. We put it down to records where more were expected.
  if (before?.series !== cursor.series || before.count > cursor.count)
    return { times: [allTime], byRecords: unsettledTimes(state) };
  return { times: union(times, before.mapping === cursor.mapping ? [] : since(keptFrom)), byRecords: union(byRecords) };
}

function unsettledTimes({ status }: MirrorState): Ranges {
  return union(status.partial, status.stale, status.provisional);
}
