import { limits } from "../../base/limits.ts";
import { coarsenRanges } from "../../base/time/buckets.ts";
import type { Range, Ranges } from "../../base/time/ranges.ts";
import { allTime, intersect, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { ReplayPlan } from "../../catalog/cluster/entries.ts";
import type { Coverage, JobEntry, Slice } from "../../catalog/job/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { batchesBetween, coverageIncludes, coverageOf } from "../../catalog/stream/coverage.ts";
import { toWindowEdges } from "../../operators/common/analysis/output-windows.ts";
import { processesOf, streamsOf } from "../../operators/common/analysis/tree.ts";
import type { Step } from "../../operators/step.ts";
import type { RowCounter } from "../compute/chunks.ts";
import { divide, rowCounter, storedRowCounter } from "../compute/chunks.ts";
import type { Staleness } from "../staleness.ts";
import { stalenessOf } from "../staleness.ts";
import { planReplay } from "./plan-replay.ts";

/** Output times to compute in one go. */
export interface RefreshUnit {
  readonly times: Ranges;
  /** What the published results include, if the new records are to be applied to them as changes. */
  readonly from: Coverage | undefined;
  /** About how many input records it takes. */
  readonly rows: number;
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
  /** How to run the job's `process` steps, if it has any and they have anything to do. */
  readonly replay: ReplayPlan | undefined;
}

/** A record costs about this many times more when it is applied as a change than when it is computed in bulk. */
const changeCostFactor = 8;

/** What all of one plan's decisions share. */
interface Planning extends Pick<RefreshPlan, "entry" | "coverage" | "replay"> {
  readonly snapshot: Snapshot;
  readonly plan: Step;
  readonly rowsMax: number;
  /** Counts all of the records that some output times depend on. */
  readonly countAll: RowCounter;
}

type SlicePlan = Pick<RefreshPlan, "units" | "untouched" | "frozen">;

/** What it takes to bring a job's results at some times up to a snapshot. It reads nothing but the snapshot. */
export function planRefresh(snapshot: Snapshot, job: JobSpec, wanted: Ranges, rowsMax: number): RefreshPlan {
  const { plan } = job;
  const entry = jobIn(snapshot, job);
  const coverage = coverageOf(snapshot, streamsOf(plan));
  const replay = processesOf(plan).length > 0 ? planReplay(snapshot, job, entry, coverage) : undefined;
  const countAll = storedRowCounter(snapshot, plan, entry.extents);
  const planning = { snapshot, plan, entry, coverage, replay, rowsMax, countAll };

  // The state of a `process` step is one for all times, so its job is always refreshed whole.
  const scope = replay ? [allTime] : wanted;
  const slices = stalenessOf(snapshot, plan, entry, coverage).map((staleness) => planSlice(planning, staleness, scope));
  const units = slices.flatMap((slice) => slice.units).sort((a, b) => endOf(b) - endOf(a));
  const frozen = union(...slices.map((slice) => slice.frozen));

  const areCallsCurrent = replay !== undefined && "from" in replay && coverageIncludes(snapshot, replay.from, coverage);
  if (areCallsCurrent && units.length === 0)
    return { entry, coverage, units, untouched: [], frozen, replay: undefined };
  return { entry, coverage, units, untouched: union(...slices.map((slice) => slice.untouched)), frozen, replay };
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
  const units = work.length > 0 ? unitsOf(planning, staleness, work) : [];
  // A slice with no coverage is already marked to be computed from nothing.
  if (!slice.coverage) return { units, untouched: [], frozen: [] };

  const needsNewCoverage = replay !== undefined || !coverageIncludes(snapshot, slice.coverage, coverage);
  return {
    units,
    untouched: needsNewCoverage ? subtract(inScope, union(work, staleness.frozen)) : [],
    frozen: intersect(staleness.frozen, inScope),
  };
}

function timesToCompute({ plan, entry }: Planning, { slice, stale, frozen }: Staleness, inScope: Ranges): Ranges {
  const exact = intersect(stale, inScope);
  // Many small ranges make slow SQL, so near ones are joined. An earlier version's results must stay wherever they
  // can, so theirs are not.
  const times = slice.version === entry.version ? coarsenRanges(exact, limits.predicateRangesMax) : exact;
  return subtract(intersect(toWindowEdges(plan, times), inScope), frozen);
}

/** Divides a slice's work into times whose new records are few enough to apply as changes, and times to compute anew. */
function unitsOf(planning: Planning, { slice, rewritten }: Staleness, work: Ranges): RefreshUnit[] {
  const { snapshot, plan, entry, coverage, rowsMax, countAll } = planning;
  const bulkUnits = (times: Ranges): RefreshUnit[] =>
    divide(plan, times, countAll, rowsMax).map((chunk) => ({ times: chunk, from: undefined, rows: countAll(chunk) }));

  const from = coverageToBuildOn(planning, slice);
  if (!from) return bulkUnits(work);

  const countNew = rowCounter(plan, entry.extents, (stream) =>
    batchesBetween(snapshot, stream, from, coverage).flatMap((batch) => batch.times),
  );
  const isCheaperAsChanges = (range: Range): boolean => {
    const newRows = countNew([range]);
    return newRows <= limits.incrementalRows || newRows * changeCostFactor < countAll([range]);
  };
  const incremental = subtract(work, rewritten).filter(isCheaperAsChanges);
  const chunks = divide(plan, incremental, countNew, rowsMax / changeCostFactor);
  return [
    ...chunks.map((times) => ({ times, from, rows: countNew(times) })),
    ...bulkUnits(subtract(work, incremental)),
  ];
}

/** Changes apply only to results that this code made, and from the same records as the saved calls, if there are any. */
function coverageToBuildOn({ entry, replay }: Planning, { version, coverage }: Slice): Coverage | undefined {
  if (!coverage || version !== entry.version) return undefined;
  const isInStepWithCalls = !replay || ("from" in replay && replay.from.stamp === coverage.stamp);
  return isInStepWithCalls ? coverage : undefined;
}
