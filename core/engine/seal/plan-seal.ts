import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { formatInstant } from "../../base/time/instant.ts";
import { allTime, intersect, type Range, type Ranges, since, subtract, union, widen } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage } from "../../catalog/entries.ts";
import { mirrorStatus } from "../../catalog/job/mirror.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { resultsSource } from "../../catalog/job/result-changes.ts";
import { sealedTo } from "../../catalog/job/seal.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import { coversAllTime, outputCellAt } from "../../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import { upstreamJobsOf } from "../../operators/common/analysis/tree.ts";
import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import {
  currentCoverage,
  firstApplying,
  inputStatus,
  isUnsettled,
  openToAdjustments,
  statuses,
  todaysStatus,
  type Unsettled,
} from "../status.ts";

/** Times that are not complete, and so can't be sealed. */
export interface Obstacle {
  readonly times: Range;
  readonly status: Unsettled;
}

export interface SealPlan {
  /** The times to seal, in order, each with the records that its rows include. None if they are all sealed already. */
  readonly parts: readonly (Range & { readonly coverage: Coverage })[];
  /** In order. */
  readonly obstacles: readonly Obstacle[];
}

/** Refuses a job that has no periods of its own, and a time that is inside one of its windows. */
export function checkSealBoundary({ name, plan }: JobSpec, time: number): void {
  if (plan.kind === "mirror")
    throw invalid(`"${name}" is a copy of another site's table.`, "Seal its job at that site.");
  if (coversAllTime(plan))
    throw invalid(
      `The rows of "${name}" cover all time, so they never settle.`,
      "Seal a job whose aggregate has a window.",
    );
  const { from, to } = outputCellAt(plan, time);
  if (from === time) return;
  throw invalid(
    `${formatInstant(time)} is inside a window of "${name}", and windows are sealed whole.`,
    `Choose ${formatInstant(from)} or ${formatInstant(to)}.`,
  );
}

/**
 * What sealing a job up to a time would freeze. Its rows must include all that had been read at the stamp `asOf`, and
 * records since then become adjustments. Otherwise a steady trickle of late records would keep it from ever being sealed.
 */
export function planSeal(snapshot: Snapshot, job: JobSpec, to: number, asOf: number): SealPlan {
  const entry = jobIn(snapshot, job);
  const times = union([{ from: Math.max(sealedTo(entry), entry.keptFrom), to }]);
  const today = todaysStatus(snapshot, job);
  const recent = union(entry.slices.filter(({ coverage }) => coverage && coverage.stamp >= asOf));
  const stale = union(subtract(today.stale, recent), inputStatus(snapshot, job.plan, entry.extents).stale);
  const map = firstApplying({ ...today, stale });
  const obstacles = statuses
    .filter(isUnsettled)
    .flatMap((status) => intersect(map[status], times).map((range) => ({ times: range, status })))
    .sort((a, b) => a.times.from - b.times.from);

  const now = currentCoverage(snapshot, job);
  const isCurrent = intersect(today.stale, times).length === 0;
  const slices = isCurrent ? [{ ...allTime, coverage: now }] : entry.slices;
  const parts = slices.flatMap(({ coverage, ...slice }) =>
    intersect([slice], times).map((range) => ({ ...range, coverage: coverage ?? now })),
  );
  return { parts, obstacles };
}

/** The time up to which a job's `seal` option wants it sealed. */
export function timeDueForSealing(snapshot: Snapshot, job: JobSpec, afterMs: number): number {
  return boundaryAtOrBefore(job, afterMs, recentlyProvisional(snapshot, job, afterMs)[0]?.from ?? allTime.from);
}

/** Rows with no fixed windows are sealed in steps too, so that a job doesn't make a seal of every few records. */
export function boundaryAtOrBefore({ plan }: JobSpec, afterMs: number, time: number): number {
  if (time === allTime.from) return time;
  const { from, to } = outputCellAt(plan, time);
  if (to - from > 1) return from;
  const stepMs = afterMs >= limits.sealStepMsMax ? limits.sealStepMsMax : limits.sealStepMsMin;
  return Math.floor(time / stepMs) * stepMs;
}

/** The output times that would be provisional if every frontier behind a job were `afterMs` earlier. */
function recentlyProvisional(snapshot: Snapshot, { name, plan }: JobPlan, afterMs: number): Ranges {
  if (plan.kind === "mirror") return widen(mirrorStatus(snapshot, plan.jobName).provisional, afterMs, 0);
  const inSource = (source: string): Ranges => {
    const above = upstreamJobsOf(plan).find((job) => resultsSource(job.name) === source);
    if (!above) return widen(since(streamIn(snapshot, source).frontier), afterMs, 0);
    return union(recentlyProvisional(snapshot, above, afterMs), openToAdjustments(snapshot, plan, above));
  };
  return affectedBy(plan, inSource, { extents: snapshot.get("job", name)?.extents ?? [] });
}
