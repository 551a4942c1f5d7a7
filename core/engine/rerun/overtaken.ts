import { conflict } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { allTime, intersect, overlaps, type Range, type Ranges, since, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { RerunBasis } from "../../catalog/cluster/entries.ts";
import type { Coverage, ProcessState, Slice } from "../../catalog/entries.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { timersBetween } from "../../catalog/job/timers.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { changedBetween, type StreamTimes } from "../../catalog/stream/coverage.ts";
import { wholeWindows } from "../../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { Step } from "../../operators/step.ts";
import { storedRowCounter } from "../compute/chunks.ts";
import { timerMarksAfter } from "../compute/replay-all.ts";
import { earliestCall } from "../refresh/plan-replay.ts";
import { affectedByVanished } from "../staleness.ts";

/** Times at which live results have taken in records since a re-run began, and what they now include. */
export interface Overtaken {
  readonly times: Ranges;
  readonly coverage: Coverage;
  /** For a job with `process` steps: the first call that those records change, if they change any. */
  readonly replayFrom?: number;
}

/** What all of one plan's decisions share. */
interface Planning {
  readonly snapshot: Snapshot;
  readonly plan: Step;
  readonly basis: RerunBasis;
  readonly extents: Extents;
  /** Output times that can't be computed again, since some of their input has expired or been lost. */
  readonly vanished: Ranges;
}

/**
 * What a re-run must compute again before it swaps in. Otherwise the swap would retract the records that live results
 * took in meanwhile, until the next refresh. Live results wait for this, so it takes at most `limits.liveBulkRowsMax`
 * input rows, and leaves the rest to that refresh.
 */
export function planOvertaken(
  snapshot: Snapshot,
  job: JobSpec,
  basis: RerunBasis,
  extents: Extents,
  replays: Evaluation["replays"],
): Overtaken[] {
  const { plan } = job;
  const entry = jobIn(snapshot, job);
  const { slices, state } = entry;
  const vanished = affectedByVanished(snapshot, plan, entry, { extents });
  const planning = { snapshot, plan, basis, extents, vanished };
  if (processesOf(plan).length === 0) return overtakenSlices(planning, slices);
  const overtaken = state ? overtakenCalls(planning, state.coverage, replays) : [];
  if (overtaken.length === 0) checkEarlierCallsStand(planning, job.name, state, replays);
  return overtaken;
}

/** Goes through the slices newest first, and takes each overtaken range that the budget still has room for. */
function overtakenSlices(planning: Planning, slices: readonly Slice[]): Overtaken[] {
  const { plan, basis, vanished } = planning;
  const overtaken: Overtaken[] = [];
  let rowsLeft: number = limits.liveBulkRowsMax;
  for (const { coverage, ...slice } of slices.toReversed()) {
    if (!coverage || coverage.stamp <= basis.coverage.stamp) continue;
    const times: Range[] = [];
    for (const range of intersect([slice], timesChangedBy(planning, coverage))) {
      const rows = countInputRows(planning, plan, [range]);
      if (overlaps([range], vanished) || rows > rowsLeft) continue;
      rowsLeft -= rows;
      times.push(range);
    }
    if (times.length > 0) overtaken.push({ times, coverage });
  }
  return overtaken;
}

/** The results of a job with `process` steps all have one coverage, so it is all of them or none. */
function overtakenCalls(planning: Planning, coverage: Coverage, replays: Evaluation["replays"]): Overtaken[] {
  const { plan, basis, extents, vanished } = planning;
  if (coverage.stamp <= basis.coverage.stamp) return [];
  const times = timesChangedBy(planning, coverage);
  // If the re-run's calls came out as the saved ones, the rows are computed from those, which are up to date.
  const firstCall =
    replays.size > 0
      ? earliestCall(plan, recordsSinceBasis(planning, coverage), extents, timerMarksAfter(replays))
      : Infinity;
  const timesToRead = firstCall === Infinity ? times : union(times, since(firstCall));
  const rows = processesOf(plan).reduce((sum, { input }) => sum + countInputRows(planning, input, timesToRead), 0);
  if (times.length === 0 || overlaps(times, vanished) || rows > limits.liveBulkRowsMax) return [];
  return [{ times, coverage, ...(firstCall < Infinity && { replayFrom: firstCall }) }];
}

/** A re-run of a range goes on from the saved calls before it, so it must begin again if a late record has changed those. */
function checkEarlierCallsStand(
  planning: Planning,
  job: string,
  state: ProcessState | undefined,
  replays: Evaluation["replays"],
): void {
  const [replay] = replays.values();
  const from = replay?.replaced[0]?.from ?? allTime.from;
  if (from === allTime.from) return;
  if (!state || earliestCall(planning.plan, recordsSinceBasis(planning, state.coverage), planning.extents) < from)
    throw conflict(`The state of "${job}" before the range changed during its re-run.`);
}

function recordsSinceBasis({ snapshot, basis }: Planning, coverage: Coverage): StreamTimes {
  return (stream) => changedBetween(snapshot, stream, basis.coverage, coverage);
}

/** The re-run's output times, in whole windows, that a later coverage can change. */
function timesChangedBy(planning: Planning, coverage: Coverage): Ranges {
  const { plan, basis, extents } = planning;
  const affected = affectedBy(plan, recordsSinceBasis(planning, coverage), {
    extents,
    timers: timersBetween(basis.coverage, coverage),
  });
  return intersect(basis.times, wholeWindows(plan, affected));
}

function countInputRows({ snapshot, extents }: Planning, step: Step, times: Ranges): number {
  return storedRowCounter(snapshot, step, extents)(times);
}
