import { mapValues } from "../base/schema/data-type.ts";
import { allTime, contains, hull, intersect, type Ranges, since, subtract, union, until } from "../base/time/ranges.ts";
import type { Coverage, Horizons, JobEntry, StreamEntry } from "../catalog/entries.ts";
import type { Extents } from "../catalog/job/extents.ts";
import { addExtents } from "../catalog/job/extents.ts";
import { mirrorIn, mirrorStatus } from "../catalog/job/mirror.ts";
import { jobIn } from "../catalog/job/read.ts";
import { resultsSource } from "../catalog/job/result-changes.ts";
import { sealedTimes, sealedTimesIn, sealedTo } from "../catalog/job/seal.ts";
import { isNeverComputed } from "../catalog/job/slices.ts";
import { horizonIn, laterHorizons } from "../catalog/job/timers.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { coverageOf } from "../catalog/stream/coverage.ts";
import { expiredTimes, missingTimes, unreadTimes } from "../catalog/stream/holes.ts";
import { bucketsIn, streamIn } from "../catalog/stream/read.ts";
import { wholeWindows } from "../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../operators/common/analysis/reach.ts";
import {
  readsAdjustmentsOf,
  sourcesOf,
  streamsOf,
  timerStepsOf,
  upstreamJobsOf,
} from "../operators/common/analysis/tree.ts";
import type { JobPlan } from "../operators/common/evaluation/evaluation.ts";
import { ledgerTable } from "../operators/results/ledger.ts";
import type { Step } from "../operators/step.ts";
import type { Status } from "../ports/sink.ts";
import { inRanges, quote } from "../sql/text.ts";
import { layersOf } from "../storage/results/read-results.ts";
import { stalenessOf } from "./staleness.ts";

/** From the least settled to the most. A range that is not sealed has the first that applies. */
export const statuses = ["gap", "partial", "stale", "outdated", "provisional", "complete", "sealed"] as const;

/** The statuses that something holds back. */
export type Unsettled = Exclude<Status, "complete" | "sealed">;

export function isUnsettled(status: Status): status is Unsettled {
  return status !== "complete" && status !== "sealed";
}

/** Every instant is under exactly one status. */
export type StatusMap = Readonly<Record<Status, Ranges>>;

/** The times to which each status applies. They can overlap. */
export type ApplyingStatuses = Pick<StatusMap, Unsettled>;

/** What its sources alone say of a step's rows: streams by their holes and frontiers, and jobs by their own status. */
export function inputStatus(snapshot: Snapshot, step: Step, extents: Extents): ApplyingStatuses {
  if (step.kind === "mirror") return mirrorStatus(snapshot, step.jobName);
  const bySource = new Map<string, ApplyingStatuses>([
    ...streamsOf(step).map(({ name }) => [name, recordsStatus(streamIn(snapshot, name))] as const),
    ...upstreamJobsOf(step).map((job) => [resultsSource(job.name), upstreamStatus(snapshot, step, job)] as const),
  ]);
  const affected = (status: keyof ApplyingStatuses): Ranges =>
    [...bySource.values()].some((each) => each[status].length > 0)
      ? affectedBy(step, (source) => bySource.get(source)?.[status] ?? [], { extents })
      : [];
  return {
    gap: affected("gap"),
    partial: affected("partial"),
    stale: affected("stale"),
    outdated: affected("outdated"),
    provisional: affected("provisional"),
  };
}

/**
 * How far each of a job's `process` steps may fire its timers, if it has any: to the first time at which its input is not
 * settled. So a timer waits for an unread backlog, which may have the record that cancels it, and not for a gap.
 */
export function horizonsOf(snapshot: Snapshot, job: JobPlan): Horizons | undefined {
  return horizonsAt(snapshot, job.plan, jobIn(snapshot, job), job.version);
}

function horizonsAt(snapshot: Snapshot, plan: Step, entry: ExtentEntry, version?: string): Horizons | undefined {
  const { extents, state } = entry;
  const horizons = timerStepsOf(plan).map(({ name, input }) => {
    const { partial, stale, provisional } = inputStatus(snapshot, input, extents);
    return [name, union(partial, stale, provisional)[0]?.from ?? allTime.to];
  });
  if (horizons.length === 0) return undefined;
  return laterHorizons(Object.fromEntries(horizons), state?.version === version ? state?.coverage.horizons : undefined);
}

/** What a job's results would include if they were up to date: all that has been read, and the timers that are due. */
export function currentCoverage(snapshot: Snapshot, job: JobPlan): Coverage {
  const coverage = coverageOf(snapshot, sourcesOf(job.plan));
  const horizons = horizonsOf(snapshot, job);
  return horizons ? { ...coverage, horizons } : coverage;
}

function recordsStatus(entry: StreamEntry): ApplyingStatuses {
  const provisional = since(entry.frontier);
  return { gap: missingTimes(entry), partial: unreadTimes(entry), stale: [], outdated: [], provisional };
}

function upstreamStatus(snapshot: Snapshot, reader: Step, job: JobPlan): ApplyingStatuses {
  const status = resultsStatus(snapshot, job);
  return { ...status, provisional: union(status.provisional, openToAdjustments(snapshot, reader, job)) };
}

/** If a plan reads a job's adjustments, the times at which more may yet be booked: all that the job has not sealed. */
export function openToAdjustments(snapshot: Snapshot, reader: Step, job: JobPlan): Ranges {
  return readsAdjustmentsOf(reader, job.name) ? since(sealedTo(jobIn(snapshot, job))) : [];
}

/**
 * What a job's status hands on to the jobs that read it. That its old rows have expired is no part of this, since those
 * jobs keep what they made of them. Nothing applies to its sealed rows.
 */
export function resultsStatus(snapshot: Snapshot, job: JobPlan, uncommitted: Extents = []): ApplyingStatuses {
  const today = todaysStatus(snapshot, job, uncommitted);
  const sealed = sealedTimesIn(snapshot, job.name);
  return sealed.length === 0 ? today : (mapValues(today, (times) => subtract(times, sealed)) as ApplyingStatuses);
}

/** The same, of today's answer, which goes on following the records where the job's rows are sealed. */
export function todaysStatus(snapshot: Snapshot, job: JobPlan, uncommitted: Extents = []): ApplyingStatuses {
  const entry = jobIn(snapshot, job);
  const input = inputStatus(snapshot, job.plan, addExtents(entry.extents, uncommitted));
  const slices = stalenessOf(snapshot, job.plan, entry, currentCoverage(snapshot, job));
  // If this code has never run, all published results are outdated. If it has, they are compared with the current
  // version.
  const version = entry.versions.includes(job.version) ? entry.version : job.version;
  const outdated = entry.slices.filter((slice) => slice.version !== version && !isNeverComputed(slice));
  return {
    ...input,
    gap: union(input.gap, entry.gaps, ...slices.map(({ frozen }) => frozen)),
    stale: union(input.stale, ...slices.flatMap(({ stale, passedOver }) => [stale, passedOver])),
    outdated: keptOrRead(snapshot, job, union(input.outdated, outdated)),
  };
}

/** Of some times, those whose results a job keeps, and those whose expired results live on in the jobs that read it. */
function keptOrRead(snapshot: Snapshot, job: JobPlan, times: Ranges): Ranges {
  const { changes, keptFrom } = jobIn(snapshot, job);
  const kept = intersect(times, since(keptFrom));
  if (!changes || (times[0]?.from ?? keptFrom) >= keptFrom) return kept;
  return union(kept, intersect(times, wholeExtentOf(snapshot, job)));
}

/** Gives each instant that is not sealed the first status that applies to it, or `complete` if none does. */
export function firstApplying(applying: ApplyingStatuses, sealed: Ranges = []): StatusMap {
  let rest = subtract([allTime], sealed);
  const map = statuses.map((status) => {
    if (status === "sealed") return [status, sealed];
    const ranges = status === "complete" ? rest : intersect(rest, applying[status]);
    rest = subtract(rest, ranges);
    return [status, ranges];
  });
  return Object.fromEntries(map);
}

export function streamStatus(snapshot: Snapshot, scan: Step): StatusMap {
  const input = inputStatus(snapshot, scan, []);
  const expired = affectedBy(scan, expiredTimes(snapshot), { extents: [] });
  return firstApplying({ ...input, gap: union(input.gap, expired) });
}

/**
 * The status of a job's results at every time. It is never stored, but worked out from the catalog when asked for. Rows
 * that are shown before their commit need the `uncommitted` extents of their sessions.
 */
export function jobStatus(snapshot: Snapshot, job: JobPlan, uncommitted: Extents = []): StatusMap {
  const applying = resultsStatus(snapshot, job, uncommitted);
  const entry = jobIn(snapshot, job);
  return firstApplying({ ...applying, gap: union(applying.gap, until(entry.keptFrom)) }, sealedTimes(entry));
}

type ExtentEntry = Pick<JobEntry, "extents" | "keptFrom" | "state">;

/** The output times that a plan's records and timers reach, in whole windows: what "everything" means for its status. */
export function extentOf(snapshot: Snapshot, plan: Step, entry: ExtentEntry): Ranges {
  if (plan.kind === "mirror") return mirrorIn(snapshot, plan.jobName).extent;
  const times = (source: string): Ranges => {
    const job = upstreamJobsOf(plan).find(({ name }) => resultsSource(name) === source);
    if (job) return upstreamExtent(snapshot, plan, job);
    return hull(
      union(
        bucketsIn(snapshot, source).filter(({ rows }) => rows > 0),
        streamIn(snapshot, source).expired.times,
      ),
    );
  };
  const recordTimes = hull(union(...sourcesOf(plan).map(times)));
  const newest = wholeWindows(plan, union(recordTimes, lastTimers(snapshot, plan, entry))).at(-1)?.to ?? allTime.from;
  return intersect(hull(affectedBy(plan, times, entry)), union([{ from: entry.keptFrom, to: newest }]));
}

/** The same, with the times whose results have expired. */
export function wholeExtentOf(snapshot: Snapshot, job: JobPlan): Ranges {
  return extentOf(snapshot, job.plan, { ...jobIn(snapshot, job), keptFrom: allTime.from });
}

/** The instant of each step's last timer that has fired, or that is due. */
function lastTimers(snapshot: Snapshot, plan: Step, entry: ExtentEntry): Ranges {
  if (!entry.state?.timers) return [];
  const horizons = horizonsAt(snapshot, plan, entry);
  const times = Object.entries(entry.state.timers).map(([step, { next, last }]) =>
    next < horizonIn(horizons, step) ? Math.max(next, last) : last,
  );
  return union(times.filter((time) => time > allTime.from).map((time) => ({ from: time, to: time + 1 })));
}

/** Adjustments can be booked after the last record. */
function upstreamExtent(snapshot: Snapshot, reader: Step, job: JobPlan): Ranges {
  const rows = wholeExtentOf(snapshot, job);
  if (!readsAdjustmentsOf(reader, job.name)) return rows;
  return hull(union(rows, ...layersOf(snapshot, ledgerTable(job), [allTime]).map(({ ranges }) => ranges)));
}

/** A SQL expression for a row's `_status`. */
export function statusSql(map: StatusMap): string {
  const cases = statuses
    .filter((status) => map[status].length > 0)
    .map((status) => `WHEN ${inRanges("_time", map[status])} THEN ${quote(status)}`);
  return `CASE ${cases.join(" ")} END`;
}

/** The same, for a row in memory. */
export function statusAt(map: StatusMap, time: number): Status {
  return statuses.find((status) => contains(map[status], time)) ?? "complete";
}
