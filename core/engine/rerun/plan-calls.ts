import { allTime, hull, type Range, type Ranges, since, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage } from "../../catalog/job/entries.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { horizonIn } from "../../catalog/job/timers.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { changedBetween } from "../../catalog/stream/coverage.ts";
import { inputTimes } from "../../operators/common/analysis/reach.ts";
import { inputsOf, processesOf, stepsOf, timerStepsOf } from "../../operators/common/analysis/tree.ts";
import type { Step } from "../../operators/step.ts";
import { storedRowCounter } from "../compute/chunks.ts";
import { earliestCall } from "../refresh/plan-replay.ts";

/** What a re-run was asked for, and the output times and the records that this comes to. */
export interface RerunScope {
  readonly range: Range;
  readonly times: Ranges;
  readonly coverage: Coverage;
}

/**
 * The times for which a re-run calls a job's `process` steps again. If they all have keys, and this code made the saved
 * calls, those give the state before the range. New code can't use old code's state, and starts from the first record.
 */
export function planCallTimes(snapshot: Snapshot, job: JobSpec, { range, times, coverage }: RerunScope): Range {
  const { plan } = job;
  const { state, extents } = jobIn(snapshot, job);
  const steps = processesOf(plan);
  const [needed] = hull(timesReadOfProcesses(plan, times, extents));
  if (!needed || state?.version !== job.version || steps.some(({ keys }) => keys.length === 0)) return allTime;

  // The saved calls are of no use from the first record that they lack, or the first timer that they have yet to show.
  const changed = (source: string): Ranges => changedBetween(snapshot, source, state.coverage, coverage);
  const firstChanged = earliestCall(plan, changed, extents, state.timers);
  const horizons =
    state.coverage.stamp > coverage.stamp
      ? timerStepsOf(plan).map(({ name }) => horizonIn(coverage.horizons, name))
      : [];
  const from = range.from === allTime.from ? allTime.from : Math.min(needed.from, firstChanged, ...horizons);

  // A second `process` step, or a session, may read the calls of times that no plan can foresee.
  const mayStop =
    steps.length === 1 && !stepsOf(plan).some((step) => "window" in step && step.window.kind === "session");
  const hasLaterRecords = steps.some(({ input }) => storedRowCounter(snapshot, input, extents)(since(needed.to)) > 0);
  return { from, to: mayStop && hasLaterRecords ? needed.to : allTime.to };
}

/** The times at which a step's rows in `output` read those of the nearest `process` steps. */
function timesReadOfProcesses(step: Step, output: Ranges, extents: Extents): Ranges {
  if (step.kind === "process") return output;
  const times = inputTimes(step, output, extents);
  return union(...inputsOf(step).map((input, at) => timesReadOfProcesses(input, times[at] ?? [], extents)));
}
