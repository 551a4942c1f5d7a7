import type { Bucket } from "../../base/time/buckets.ts";
import { rowsWithin } from "../../base/time/buckets.ts";
import type { Range, Ranges } from "../../base/time/ranges.ts";
import { hull, intersect, since, until } from "../../base/time/ranges.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { sourceBuckets } from "../../catalog/source-buckets.ts";
import { outputCellAt } from "../../operators/common/analysis/output-windows.ts";
import { reachOf } from "../../operators/common/analysis/reach.ts";
import type { Step } from "../../operators/step.ts";

/** Estimates how many records some output times depend on. */
export type RowCounter = (times: Ranges) => number;

/** A cut is worth making only if the two halves together read at most this many times what the whole does. */
const rereadFactorMax = 1.5;

/** `bucketsOf` says when a stream's records are, and how many. It is asked at most once for each stream. */
export function rowCounter(plan: Step, extents: Extents, bucketsOf: (stream: string) => readonly Bucket[]): RowCounter {
  const known = new Map<string, readonly Bucket[]>();
  return (times) => {
    let rows = 0;
    for (const [stream, reach] of reachOf(plan, times, extents)) {
      const buckets = known.get(stream) ?? bucketsOf(stream);
      known.set(stream, buckets);
      rows += rowsWithin(buckets, reach);
    }
    return rows;
  };
}

/** Counts all of the records that a snapshot has, in either tier. */
export function storedRowCounter(snapshot: Snapshot, plan: Step, extents: Extents): RowCounter {
  return rowCounter(plan, extents, (stream) => sourceBuckets(snapshot, stream));
}

/** Cuts output times, between windows, into chunks of at most `rowsMax` input rows where it can. Newest first. */
export function divide(plan: Step, times: Ranges, countRows: RowCounter, rowsMax: number): Ranges[] {
  const [whole] = hull(times);
  if (!whole) return [];
  const rows = countRows(times);
  if (rows <= rowsMax) return [times];

  const window = outputCellAt(plan, balancePoint(times, whole, countRows));
  const cut = window.from > whole.from ? window.from : window.to;
  const newer = intersect(times, since(cut));
  const older = intersect(times, until(cut));
  if (newer.length === 0 || older.length === 0) return [times];
  // A long reach is read again for each chunk, so chunks much shorter than it only multiply the work.
  if (countRows(newer) + countRows(older) > rereadFactorMax * rows) return [times];
  return [...divide(plan, newer, countRows, rowsMax), ...divide(plan, older, countRows, rowsMax)];
}

/** Finds, by bisection, the instant that has as many input rows before it as after. */
function balancePoint(times: Ranges, whole: Range, countRows: RowCounter): number {
  let low = whole.from;
  let high = whole.to;
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (countRows(intersect(times, until(middle))) < countRows(intersect(times, since(middle)))) low = middle;
    else high = middle;
  }
  return high;
}
