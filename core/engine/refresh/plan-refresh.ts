import { limits } from "../../base/limits.ts";
import { coarsenRanges } from "../../base/time/buckets.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import { allTime, intersect, overlaps, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { ReplayPlan } from "../../catalog/cluster/entries.ts";
import type { Coverage, JobEntry, Slice } from "../../catalog/job/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { sealedTimes } from "../../catalog/job/seal.ts";
import { hasDueTimers, timersSince } from "../../catalog/job/timers.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { StreamTimes } from "../../catalog/stream/coverage.ts";
import { changedBetween, coverageIncludes } from "../../catalog/stream/coverage.ts";
import { toWindowEdges } from "../../operators/common/analysis/output-windows.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import type { CatchUp } from "../../operators/common/live/catch-up.ts";
import { needsVanishedInput } from "../../operators/process/vanished-input.ts";
import type { Step } from "../../operators/step.ts";
import type { RowCounter } from "../compute/chunks.ts";
import { divide, storedRowCounter } from "../compute/chunks.ts";
import type { Staleness } from "../staleness.ts";
import { needingVanished, stalenessOf } from "../staleness.ts";
import { currentCoverage } from "../status.ts";
import { liveUnits, newRecordCounters } from "./plan-live.ts";
import { planReplay } from "./plan-replay.ts";

/** Output times to compute in one go. */
export interface RefreshUnit {
  readonly times: Ranges;
  /** Set if the new records are to go through the live operators, and change the published results. */
  readonly live?: Omit<CatchUp, "times"> | undefined;
  /** About how many input records it takes. */
  readonly rows: number;
  /** About how many of those the results include already, so that they are being read again. */
  readonly rereadRows?: number | undefined;
}

export interface RefreshPlan {
  /** The job as the plan found it. */
  readonly entry: JobEntry;
  /** All that has been read of the job's streams, which is what the new results will include. */
  readonly coverage: Coverage;
  /** Newest first. */
  readonly units: readonly RefreshUnit[];
  /** Times that none of the new records touch, so that their results include those records as they stand. */
  readonly untouched: Ranges;
  /** Times whose results should change and can't, since some of their input is gone. */
  readonly frozen: Ranges;
  /** Times past the job's `keep` that the new records would have changed. The jobs that read it must hear of those. */
  readonly passedOver: Ranges;
  /** How to run the job's `process` steps, if it has any and they have anything to do. */
  readonly replay: ReplayPlan | undefined;
}

export interface RefreshOptions {
  /** The output times to bring up to date. */
  readonly scope: Ranges;
  /** The input rows in one unit of bulk work. A refresh does at most one such unit. */
  readonly rowsMax: number;
  /** Leaves the live operators alone, since ticks are using them. */
  readonly bulkOnly?: boolean;
}

/** What all of one plan's decisions share. */
export interface Planning extends Pick<RefreshPlan, "entry" | "coverage" | "replay"> {
  readonly snapshot: Snapshot;
  readonly plan: Step;
  readonly options: RefreshOptions;
  /** Counts all of the records that some output times depend on. */
  readonly countAll: RowCounter;
}

type SlicePlan = Pick<RefreshPlan, "units" | "untouched" | "frozen">;

/** What it takes to bring a job's results at some times up to a snapshot. It reads nothing but the snapshot. */
export function planRefresh(snapshot: Snapshot, job: JobSpec, options: RefreshOptions): RefreshPlan {
  const { plan } = job;
  const entry = jobIn(snapshot, job);
  const coverage = currentCoverage(snapshot, job);
  const replay = processesOf(plan).length > 0 ? planReplay(snapshot, job, entry, coverage) : undefined;
  const countAll = storedRowCounter(snapshot, plan, entry.extents);
  const planning = { snapshot, plan, entry, coverage, replay, options, countAll };

  // The state of a `process` step is one for all times, so its job is always refreshed whole.
  const scope = replay ? [allTime] : options.scope;
  const staleness = stalenessOf(snapshot, plan, entry, coverage);
  const slices = staleness.map((each) => planSlice(planning, each, scope));
  const passedOver = intersect(union(...staleness.map((each) => each.passedOver)), scope);
  const newestFirst = slices.flatMap((slice) => slice.units).sort((a, b) => endOf(b) - endOf(a));
  const units = replay ? unitsOfProcess(planning, newestFirst) : newestFirst;
  const frozen = union(...slices.map((slice) => slice.frozen));

  const areCallsCurrent =
    replay !== undefined &&
    "from" in replay &&
    coverageIncludes(snapshot, replay.from, coverage) &&
    !hasDueTimers(entry.state?.timers, coverage.horizons);
  if (areCallsCurrent && units.length === 0)
    return { entry, coverage, units, untouched: [], frozen, passedOver, replay: undefined };
  const untouched = union(...slices.map((slice) => slice.untouched));
  return { entry, coverage, units, untouched, frozen, passedOver, replay };
}

export function timesOf(units: readonly RefreshUnit[]): Ranges {
  return union(...units.map(({ times }) => times));
}

function endOf({ times }: RefreshUnit): number {
  return times.at(-1)?.to ?? 0;
}

function planSlice(planning: Planning, staleness: Staleness, scope: Ranges): SlicePlan {
  const { snapshot, coverage, replay } = planning;
  const { slice } = staleness;
  const inScope = intersect([slice], scope);
  const work = timesToCompute(planning, staleness, inScope);
  const units = work.length > 0 ? withRereadRows(planning, slice, unitsOf(planning, staleness, work)) : [];
  // A slice with no coverage is already marked to be computed from nothing.
  if (!slice.coverage) return { units, untouched: [], frozen: [] };

  const needsNewCoverage = replay !== undefined || !coverageIncludes(snapshot, slice.coverage, coverage);
  return {
    units,
    untouched: needsNewCoverage ? subtract(inScope, union(work, staleness.frozen)) : [],
    frozen: intersect(staleness.frozen, inScope),
  };
}

function withRereadRows(planning: Planning, { version, coverage }: Slice, units: RefreshUnit[]): RefreshUnit[] {
  const isLarge = ({ live, rows }: RefreshUnit): boolean => !live && rows > limits.quickRows;
  if (!coverage || version !== planning.entry.version || !units.some(isLarge)) return units;
  const { countRows } = newRecordCounters(planning, coverage);
  return units.map((unit) =>
    isLarge(unit) ? { ...unit, rereadRows: Math.max(unit.rows - countRows(unit.times), 0) } : unit,
  );
}

function timesToCompute(planning: Planning, { slice, stale, frozen }: Staleness, inScope: Ranges): Ranges {
  const exact = intersect(stale, inScope);
  const times = union(exact, timesBetween(planning, slice, exact));
  return subtract(intersect(toWindowEdges(planning.plan, times), inScope), frozen);
}

/**
 * Many small ranges make slow SQL, so near ones are joined by computing the times between them too. That must change no
 * result, so it leaves out those that an earlier version made, and those whose input is gone.
 */
function timesBetween({ snapshot, plan, entry }: Planning, slice: Slice, stale: Ranges): Ranges {
  if (slice.version !== entry.version || stale.length <= limits.predicateRangesMax) return [];
  const between = subtract(coarsenRanges(stale, limits.predicateRangesMax), stale);
  return subtract(between, needingVanished(snapshot, plan, entry, slice.coverage?.stamp));
}

/** Divides a slice's work into times whose new records go through the live operators, and times to compute anew. */
function unitsOf(planning: Planning, { slice, rewritten }: Staleness, work: Ranges): RefreshUnit[] {
  const { entry, options, replay } = planning;
  // Changes apply only to results that this code made.
  const from = slice.version === entry.version && !options.bulkOnly ? slice.coverage : null;
  if (!from) return bulkUnits(planning, work);
  // A push can't take in rewritten records or another job's rows, and can't make adjustments to sealed rows.
  const onlyInBulk = union(rewritten, sealedTimes(entry), entry.fromEarlierCalls ?? []);
  // A job with `process` steps goes one way as a whole.
  if (replay && overlaps(work, onlyInBulk)) return bulkUnits(planning, work);
  if (replay) return [{ times: work, rows: 0, live: { from, inBulk: false } }];
  const live = liveUnits(planning, from, subtract(work, onlyInBulk), options.rowsMax);
  return [...live, ...bulkUnits(planning, subtract(work, timesOf(live)))];
}

function bulkUnits({ plan, countAll, options }: Planning, times: Ranges): RefreshUnit[] {
  return divide(plan, times, countAll, options.rowsMax).map((chunk) => ({ times: chunk, rows: countAll(chunk) }));
}

/**
 * A `process` step's function is called once for all times. So its job takes the live path only as a whole, and only if
 * all of its results include the same records as the saved calls do.
 */
function unitsOfProcess(planning: Planning, units: readonly RefreshUnit[]): RefreshUnit[] {
  const { snapshot, plan, entry, coverage, replay } = planning;
  const times = timesOf(units);
  const from = replay && "from" in replay ? replay.from : undefined;
  const isInStep = from !== undefined && units.every(({ live }) => live?.from.stamp === from.stamp);
  if (!isInStep || times.length === 0) return bulkUnits(planning, times);
  const records: StreamTimes = (stream) => changedBetween(snapshot, stream, from, coverage);
  if (needsVanishedInput(snapshot, plan, entry.extents, { records, timers: timersSince(entry, from, coverage) }))
    return bulkUnits(planning, times);
  const [live] = liveUnits(planning, from, [allTime], Infinity);
  return live ? [{ ...live, times }] : bulkUnits(planning, times);
}
