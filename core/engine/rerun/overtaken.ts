import { limits } from "../../base/limits.ts";
import { intersect, overlaps, type Ranges, since, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { RerunBasis } from "../../catalog/cluster/entries.ts";
import type { Coverage } from "../../catalog/entries.ts";
import type { Extents } from "../../catalog/jobs/extents.ts";
import { jobIn } from "../../catalog/jobs/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { changedBetween } from "../../catalog/streams/coverage.ts";
import { vanishedTimes } from "../../catalog/streams/holes.ts";
import { bucketsIn } from "../../catalog/streams/read.ts";
import { wholeWindows } from "../../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import type { Step } from "../../operators/step.ts";
import { rowCounter } from "../compute/chunks.ts";
import { earliestCall } from "../refresh/plan-replay.ts";

/** Times at which live results have taken in records since a re-run began, and what they now include. */
export interface Overtaken {
  readonly times: Ranges;
  readonly coverage: Coverage;
  /** For a job with `process` steps: the first call that those records change, if they change any. */
  readonly replayFrom?: number;
}

/**
 * What a re-run must compute again before it swaps in, or it would withdraw those records until the next refresh.
 * Live results wait meanwhile, so whatever would take long is left to that refresh.
 */
export function planOvertaken(snapshot: Snapshot, job: JobSpec, basis: RerunBasis, extents: Extents): Overtaken[] {
  const { plan } = job;
  const { slices, state } = jobIn(snapshot, job);
  const changed = (coverage: Coverage) => (stream: string) =>
    changedBetween(snapshot, stream, basis.coverage, coverage);
  const within = (times: Ranges, coverage: Coverage): Ranges =>
    intersect(intersect(times, basis.times), wholeWindows(plan, affectedBy(plan, changed(coverage), { extents })));
  const countRows = (step: Step, times: Ranges): number =>
    rowCounter(step, extents, (stream) => bucketsIn(snapshot, stream))(times);
  const vanished = affectedBy(plan, (stream) => vanishedTimes(snapshot, stream), { extents });
  let rowsLeft = limits.liveBulkRowsMax;
  const affords = (times: Ranges, rows: number): boolean => {
    if (times.length === 0 || overlaps(times, vanished) || rows > rowsLeft) return false;
    rowsLeft -= rows;
    return true;
  };

  const steps = processesOf(plan);
  if (steps.length === 0) {
    return slices.toReversed().flatMap(({ coverage, ...slice }) => {
      if (!coverage || coverage.stamp <= basis.coverage.stamp) return [];
      const times = within([slice], coverage).filter((range) => affords([range], countRows(plan, [range])));
      return times.length > 0 ? [{ times, coverage }] : [];
    });
  }
  if (!state || state.coverage.stamp <= basis.coverage.stamp) return [];
  const { coverage } = state;
  const times = within(basis.times, coverage);
  const first = earliestCall(plan, changed(coverage), extents);
  const read = first === Infinity ? times : union(times, since(first));
  const rows = steps.reduce((sum, { input }) => sum + countRows(input, read), 0);
  return affords(times, rows) ? [{ times, coverage, ...(first < Infinity && { replayFrom: first }) }] : [];
}
