import type { Ranges } from "../../base/time/ranges.ts";
import { allTime, intersect, since, subtract, union, until } from "../../base/time/ranges.ts";
import type { ChangedTimes } from "../entries.ts";
import type { Draft } from "../snapshot.ts";
import type { Coverage, Fence, JobEntry, ProcessState, SealState } from "./entries.ts";
import type { Extents } from "./extents.ts";
import { addExtents } from "./extents.ts";
import { cutTable } from "./layers.ts";
import { mirrorIn } from "./mirror.ts";
import type { MirrorState } from "./mirror-state.ts";
import { jobIn } from "./read.ts";
import { withResultChange } from "./result-changes.ts";
import { changeSlices, neverComputedTimes } from "./slices.ts";
import { withIdleTime } from "./timers.ts";

// Every change to a job's entry is one of these. Each that affects its results raises its revision. A refresh or
// re-run publishes only if nothing but ticks, at other times than its own, has done so since it began.

/** A job's name, and the version that this process has of it. */
export interface JobVersion {
  readonly name: string;
  readonly version: string;
}

function update(draft: Draft, job: JobVersion, change: (entry: JobEntry) => Partial<JobEntry>): void {
  const entry = jobIn(draft, job);
  draft.put("job", job.name, { ...entry, ...change(entry) });
}

function revise(draft: Draft, job: JobVersion, change: (entry: JobEntry) => Partial<JobEntry>): void {
  update(draft, job, (entry) => ({ ...change(entry), revision: entry.revision + 1 }));
}

/** Lists a job if it is new, and stores the plan of its current version. */
export function registerJob(draft: Draft, job: JobVersion, planText: string): void {
  draft.put("job", job.name, jobIn(draft, job));
  draft.put("plan", job.name, planText);
}

export function deleteJob(draft: Draft, name: string): void {
  draft.delete("job", name);
  draft.delete("plan", name);
}

/** What follows from building the state of a job's `process` steps again. */
export type StateReset = Pick<JobEntry, "inherited" | "lacking" | "gaps">;

/** Notes that a job's results have every timer that is due at a coverage, as far as they do. It changes no row. */
export function noteIdleTime(draft: Draft, job: JobVersion, now: Coverage): void {
  update(draft, job, (entry) => ({
    slices: entry.slices.map((slice) => ({
      ...slice,
      coverage: slice.coverage && withIdleTime(entry, slice.coverage, now),
    })),
  }));
}

/** Makes a version current. Results at the times in `recompute` are computed again, and the rest stay, outdated. */
export function startVersion(draft: Draft, job: JobVersion, recompute: Ranges, reset: StateReset): void {
  const { version } = job;
  revise(draft, job, ({ slices, versions }) => {
    const neverComputed = neverComputedTimes(slices);
    const invalidated = changeSlices(slices, subtract(recompute, neverComputed), { coverage: null });
    return {
      ...reset,
      state: undefined,
      version,
      versions: [...new Set([...versions, version])],
      slices: changeSlices(invalidated, neverComputed, { version }),
    };
  });
}

/** Has the results at some times computed again from nothing, and with a `reset`, the state of `process` steps too. */
export function invalidateResults(draft: Draft, job: JobVersion, times: Ranges, reset?: StateReset): void {
  revise(draft, job, ({ slices }) => ({
    ...(reset && { ...reset, state: undefined }),
    slices: changeSlices(slices, times, { coverage: null }),
  }));
}

/** Output times, and exactly which records their results include. */
export interface CoveredTimes {
  readonly times: Ranges;
  readonly coverage: Coverage;
}

/** What a refresh or a re-run has found out, beside the rows themselves. */
export interface RevisionOutcome {
  /** What has been computed with the job's current code. Where two overlap, the later one counts. */
  readonly computed: readonly CoveredTimes[];
  /** Times that none of the new records touch, so that their results include those records as they stand. */
  readonly untouched?: CoveredTimes;
  /** Times whose results should change and can't, since some of their input is gone. */
  readonly frozen?: Ranges;
  /** Times that have now been computed without some of their input, since it had expired. */
  readonly newGaps?: Ranges;
  readonly extents: Extents;
  /** Set if the job's `process` steps have run. */
  readonly state?: ProcessState | undefined;
  /** Set by a re-run whose calls may differ from those that made the rows which it leaves. */
  readonly hasChangedCalls?: boolean;
}

/** Completes the commit that lists a job's new results. It also ends a re-run's fence. */
export function publishRevision(draft: Draft, job: JobVersion, outcome: RevisionOutcome): void {
  const { computed, untouched, frozen = [], newGaps = [], extents, state } = outcome;
  const { version } = job;
  revise(draft, job, (entry) => {
    let { slices } = entry;
    if (untouched) slices = changeSlices(slices, untouched.times, { coverage: untouched.coverage });
    for (const { times, coverage } of computed) slices = changeSlices(slices, times, { coverage, version });
    const computedTimes = union(...computed.map(({ times }) => times));
    const fromEarlierCalls = outcome.hasChangedCalls ? [allTime] : entry.fromEarlierCalls;
    return {
      slices: changeSlices(slices, frozen, { coverage: null }),
      gaps: union(entry.gaps, newGaps),
      rebuilding: subtract(entry.rebuilding, computedTimes),
      fromEarlierCalls: fromEarlierCalls && subtract(fromEarlierCalls, computedTimes),
      extents: addExtents(entry.extents, extents),
      state: state ? { version, ...state } : entry.state,
      fence: undefined,
    };
  });
}

/** Completes the commit that lists a tick's changes. A re-run's fence over other times stays. */
export function publishTick(draft: Draft, job: JobVersion, outcome: RevisionOutcome): void {
  const { fence, ticks = 0 } = jobIn(draft, job);
  publishRevision(draft, job, outcome);
  update(draft, job, () => ({ fence, ticks: ticks + 1 }));
}

/** Has a job note the changes of its rows from now on, since another job reads them. */
export function trackResultChanges(draft: Draft, name: string): void {
  const entry = draft.get("job", name);
  if (!entry || entry.changes) return;
  draft.put("job", name, { ...entry, changes: [] });
  // A refresh that is under way knows of no reader, and would not say what it changes.
  voidRefreshesUnderWay(draft, name);
}

/** Notes gaps before the refresh that would find them. */
export function addGaps(draft: Draft, name: string, times: Ranges): void {
  const entry = draft.get("job", name);
  if (entry && times.length > 0) draft.put("job", name, { ...entry, gaps: union(entry.gaps, times) });
}

/** Tells the jobs that read a job, if there are any, that this commit changes its rows at some times. */
export function noteResultChange(draft: Draft, name: string, change: ChangedTimes): void {
  const entry = draft.get("job", name);
  if (entry?.changes && change.times.length > 0)
    draft.put("job", name, { ...entry, changes: withResultChange(entry.changes, change) });
}

/** It changes no result, so work that is under way goes on from its own snapshot. */
export function replaceSavedAggregates(draft: Draft, name: string, saved: JobEntry["saved"]): void {
  const entry = draft.get("job", name);
  if (entry) draft.put("job", name, { ...entry, saved });
}

/** Makes every refresh that has begun fail to publish, and so start again. */
export function voidRefreshesUnderWay(draft: Draft, name: string): void {
  const entry = draft.get("job", name);
  if (entry) draft.put("job", name, { ...entry, revision: entry.revision + 1 });
}

/** An erasure has changed what the job reads or stores, so every refresh and re-run that has begun must start again. */
export function noteErased(draft: Draft, name: string): void {
  const entry = draft.get("job", name);
  if (entry) draft.put("job", name, { ...entry, erasedAt: draft.stamp, revision: entry.revision + 1 });
}

/** Holds live results back until a re-run has published, or the fence is lifted or lapses. */
export function fenceJob(draft: Draft, job: JobVersion, fence: Fence): void {
  revise(draft, job, () => ({ fence }));
}

export function liftFence(draft: Draft, name: string): void {
  const entry = draft.get("job", name);
  if (entry) draft.put("job", name, { ...entry, fence: undefined });
}

/** Completes the commit that seals or unseals rows, after `publishRevision`. */
export function moveSeal(draft: Draft, job: JobVersion, seal: SealState): void {
  update(draft, job, () => ({ seal }));
}

/** Asks a live run for results that include a stamp, without waiting for the job's freshness levels. */
export function requestCatchUp(draft: Draft, job: JobVersion, stamp: number): void {
  update(draft, job, ({ wanted = 0 }) => ({ wanted: Math.max(wanted, stamp) }));
}

/** Drops a job's results before a time. If that time has moved back, what it now covers is computed again. */
export function keepResultsFrom(draft: Draft, job: JobVersion, from: number): void {
  cutTable(draft, job.name, "rows", until(from));
  cutTable(draft, job.name, "rejects", until(from));
  revise(draft, job, ({ keptFrom, slices, gaps, changes }) => ({
    keptFrom: from,
    slices: changeSlices(slices, intersect(since(from), until(keptFrom)), { coverage: null }),
    // What other jobs have made of rows that were a gap, or frozen, is still a gap once those rows have gone.
    gaps: changes
      ? union(gaps, intersect(union(slices.filter(({ coverage }) => !coverage)), union([{ from: keptFrom, to: from }])))
      : intersect(gaps, since(from)),
  }));
}

/** Notes what a mirror has heard. It changes no row, so the revision stays as it is. */
export function noteMirror(draft: Draft, name: string, change: Partial<MirrorState>): void {
  const entry = draft.get("job", name);
  if (entry) draft.put("job", name, { ...entry, mirror: { ...mirrorIn(draft, name), ...change } });
}

/** Has a job number its changes from now on, for other sites to follow. */
export function startSeries(draft: Draft, name: string): void {
  trackResultChanges(draft, name);
  const entry = draft.get("job", name);
  if (entry && entry.series === undefined) draft.put("job", name, { ...entry, series: draft.stamp });
}

/** A restored job gives numbers again that mirrors may have seen with other changes, so they must all start anew. */
export function endSeries(draft: Draft, name: string): void {
  const entry = draft.get("job", name);
  if (entry?.series !== undefined) draft.put("job", name, { ...entry, series: undefined });
}
