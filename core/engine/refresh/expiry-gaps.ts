import type { Ranges } from "../../base/time/ranges.ts";
import { intersect, since, subtract, union } from "../../base/time/ranges.ts";
import type { ReplayPlan } from "../../catalog/cluster/entries.ts";
import type { Coverage, JobEntry } from "../../catalog/job/entries.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import { neverComputedTimes } from "../../catalog/job/slices.ts";
import { timersSince } from "../../catalog/job/timers.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { expiredHistory, expiredTimes } from "../../catalog/stream/holes.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import { exceptSaved } from "../../operators/common/analysis/saved-aggregates.ts";
import { spoiledByExpiry } from "../../operators/process/vanished-input.ts";
import type { Step } from "../../operators/step.ts";
import type { RefreshPlan } from "./plan-refresh.ts";
import { timesOf } from "./plan-refresh.ts";

/** The output times that become a gap with this refresh, because records that they need have expired. */
export function gapsFromExpiry(snapshot: Snapshot, plan: Step, refresh: RefreshPlan, extents: Extents): Ranges {
  const savedCalls = savedCallsUsedBy(refresh.replay);
  const rebuildsState = refresh.replay !== undefined && savedCalls === undefined;
  const needingExpired = timesNeedingExpired(snapshot, plan, { ...refresh.entry, extents }, rebuildsState);
  const { entry, coverage: to } = refresh;
  const span = savedCalls && { from: savedCalls, to, timers: timersSince(entry, savedCalls, to) };
  const spoiled = span ? spoiledByExpiry(snapshot, plan, extents, span) : [];
  return union(
    intersect(needingExpired, computedOrBuiltOn(refresh, rebuildsState)),
    intersect(needingExpired, passedOverUncomputed(refresh)),
    subtract(spoiled, refresh.frozen),
  );
}

/** The output times that need expired input. Saved calls stand in for that, unless the state is being built without them. */
export function timesNeedingExpired(snapshot: Snapshot, plan: Step, entry: JobEntry, rebuildsState = false): Ranges {
  return affectedBy(plan, expiredTimes(snapshot), {
    extents: entry.extents,
    savedState: !rebuildsState,
    history: expiredHistory(snapshot),
    timesBelow: exceptSaved(snapshot, plan, entry),
  });
}

/** Which records the saved calls include, if the replay goes on from them. */
function savedCallsUsedBy(replay: ReplayPlan | undefined): Coverage | undefined {
  if (!replay) return undefined;
  return "from" in replay ? replay.from : replay.saved;
}

/**
 * The times that the refresh computes. If it rebuilds `process` state, every later time too, since later rows come from
 * that state.
 */
function computedOrBuiltOn({ units }: RefreshPlan, rebuildsState: boolean): Ranges {
  const computed = timesOf(units);
  const [first] = computed;
  return rebuildsState && first ? since(first.from) : computed;
}

/** A new job has nothing to compute where all of its input has expired, but its lack of rows there is no true result. */
function passedOverUncomputed({ entry, untouched }: RefreshPlan): Ranges {
  return intersect(neverComputedTimes(entry.slices), untouched);
}
