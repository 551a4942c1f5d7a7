import { limits } from "../../base/limits.ts";
import { type Bucket, coarsenRanges, rowsWithin } from "../../base/time/buckets.ts";
import { allTime, hull, intersect, type Ranges, since, subtract, union, until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage, JobEntry } from "../../catalog/entries.ts";
import type { ReplayPlan } from "../../catalog/fleet-entries.ts";
import type { Extents } from "../../catalog/jobs/extents.ts";
import { jobIn } from "../../catalog/jobs/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { StreamTimes } from "../../catalog/streams/coverage.ts";
import {
  batchesBetween,
  changedBetween,
  coverageIncludes,
  coverageOf,
  rewrittenSince,
} from "../../catalog/streams/coverage.ts";
import { bucketsIn, streamIn } from "../../catalog/streams/read.ts";
import { outputCellAt, toWindowEdges } from "../../operators/common/analysis/output-windows.ts";
import { affectedBy, reachOf } from "../../operators/common/analysis/reach.ts";
import { processesOf, streamsOf } from "../../operators/common/analysis/tree.ts";
import type { Step } from "../../operators/step.ts";
import { type Staleness, stalenessOf } from "../staleness.ts";

/** Output times to compute in one go: from results that include `from`, or else from nothing. */
export interface RefreshUnit {
  readonly times: Ranges;
  readonly from: Coverage | undefined;
  /** About how many input records it takes. */
  readonly rows: number;
}

export interface RefreshPlan {
  readonly entry: JobEntry;
  readonly coverage: Coverage;
  /** Newest first. */
  readonly units: readonly RefreshUnit[];
  /** Times that no new record touches, whose results include it as they are. */
  readonly untouched: Ranges;
  /** Times that need changing and can't be, since their input is gone. */
  readonly frozen: Ranges;
  /** For a job with `process` steps, which is always refreshed whole. */
  readonly replay: ReplayPlan | undefined;
}

type Buckets = (stream: string) => readonly Bucket[];

/** What it takes to bring a job's results in `scope` up to a snapshot. */
export function planRefresh(snapshot: Snapshot, job: JobSpec, wanted: Ranges, rowsMax: number): RefreshPlan {
  const entry = jobIn(snapshot, job);
  const { plan } = job;
  const coverage = coverageOf(snapshot, streamsOf(plan));
  const replay = processesOf(plan).length > 0 ? planReplay(snapshot, job, entry, coverage) : undefined;
  const scope = replay ? [allTime] : wanted;
  const stored = remembered((stream) => bucketsIn(snapshot, stream));
  const units: RefreshUnit[] = [];
  const untouched: Ranges[] = [];
  const frozen: Ranges[] = [];
  for (const staleness of stalenessOf(snapshot, plan, entry, coverage)) {
    const { slice } = staleness;
    const here = intersect([slice], scope);
    const work = workOf(plan, staleness, here, slice.version === entry.version);
    frozen.push(slice.coverage ? intersect(staleness.frozen, here) : []);
    if (slice.coverage && (replay || !coverageIncludes(snapshot, slice.coverage, coverage)))
      untouched.push(subtract(here, union(work, staleness.frozen)));
    if (work.length === 0) continue;

    const follows = !replay || ("from" in replay && replay.from.stamp === slice.coverage?.stamp);
    const from = slice.version === entry.version && follows ? (slice.coverage ?? undefined) : undefined;
    const added = remembered((stream) =>
      from ? batchesBetween(snapshot, stream, from, coverage).flatMap((batch) => batch.times) : [],
    );
    const countRows = (buckets: Buckets, times: Ranges): number => rowsInReach(plan, entry.extents, buckets, times);
    // Applying many new records as changes costs several times what computing them afresh does.
    const isLight = (times: Ranges): boolean =>
      countRows(added, times) <= limits.incrementalRows || countRows(added, times) < countRows(stored, times) / 8;
    const light = from ? subtract(work, staleness.rewritten).filter((range) => isLight([range])) : [];
    for (const [times, base] of [
      [light, from],
      [subtract(work, light), undefined],
    ] as const) {
      const buckets = base ? added : stored;
      const chunks = divide(plan, times, (piece) => countRows(buckets, piece), base ? rowsMax / 8 : rowsMax);
      units.push(...chunks.map((chunk) => ({ times: chunk, from: base, rows: countRows(buckets, chunk) })));
    }
  }
  units.sort((a, b) => (b.times.at(-1)?.to ?? 0) - (a.times.at(-1)?.to ?? 0));
  const isIdle = replay && units.length === 0 && "from" in replay && coverageIncludes(snapshot, replay.from, coverage);
  return {
    entry,
    coverage,
    units,
    untouched: isIdle ? [] : union(...untouched),
    frozen: union(...frozen),
    replay: isIdle ? undefined : replay,
  };
}

/** Results of an earlier version are replaced only where they must be, so their ranges are never blurred. */
function workOf(plan: Step, { stale, frozen }: Staleness, here: Ranges, isCurrent: boolean): Ranges {
  const exact = intersect(stale, here);
  const times = isCurrent ? coarsenRanges(exact, limits.predicateRangesMax) : exact;
  return subtract(intersect(toWindowEdges(plan, times), here), frozen);
}

/** Saved state never crosses versions, and input that changed under it is replayed from where it did. */
function planReplay(
  snapshot: Snapshot,
  job: JobSpec,
  { state, inherited, extents }: JobEntry,
  coverage: Coverage,
): ReplayPlan {
  if (state?.version !== job.version) return { since: allTime.from, saved: inherited };
  const earliest = (times: StreamTimes): number => earliestCall(job.plan, times, extents);
  if (earliest((stream) => rewrittenSince(streamIn(snapshot, stream), state.coverage.stamp)) === Infinity)
    return { from: state.coverage };
  return {
    since: earliest((stream) => changedBetween(snapshot, stream, state.coverage, coverage)),
    saved: state.coverage,
  };
}

/** The time of the first call of a `process` step that records at some times can change, or Infinity. */
export function earliestCall(plan: Step, times: StreamTimes, extents: Extents): number {
  return Math.min(...processesOf(plan).map((step) => affectedBy(step, times, { extents })[0]?.from ?? Infinity));
}

function remembered(buckets: Buckets): Buckets {
  const known = new Map<string, readonly Bucket[]>();
  return (stream) => known.get(stream) ?? (known.set(stream, buckets(stream)).get(stream) as readonly Bucket[]);
}

export function rowsInReach(plan: Step, extents: Extents, buckets: Buckets, times: Ranges): number {
  return [...reachOf(plan, times, extents)].reduce(
    (sum, [stream, reach]) => sum + rowsWithin(buckets(stream), reach),
    0,
  );
}

/** Cuts output times, between windows, into chunks of at most `rowsMax` input rows, where cutting helps. */
export function divide(plan: Step, times: Ranges, countRows: (times: Ranges) => number, rowsMax: number): Ranges[] {
  const [whole] = hull(times);
  if (!whole) return [];
  const rows = countRows(times);
  if (rows <= rowsMax) return [times];
  let { from: low, to: high } = whole;
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (countRows(intersect(times, until(middle))) < countRows(intersect(times, since(middle)))) low = middle;
    else high = middle;
  }
  const cell = outputCellAt(plan, high);
  const cut = cell.from > whole.from ? cell.from : cell.to;
  const halves = [intersect(times, since(cut)), intersect(times, until(cut))];
  // A long reach is read again for each chunk, so chunks much shorter than it only multiply the work.
  if (halves.some((half) => half.length === 0) || halves.reduce((sum, half) => sum + countRows(half), 0) > 1.5 * rows)
    return [times];
  return halves.flatMap((half) => divide(plan, half, countRows, rowsMax));
}
