import { limits } from "../../base/limits.ts";
import { type Bucket, rowsWithin } from "../../base/time/buckets.ts";
import { hull, overlaps, type Range, type Ranges, size, subtract, union, until } from "../../base/time/ranges.ts";
import type { SegmentPage } from "./entries.ts";

/** The shares of a page's records at which its times are also cut. The outer two set outliers apart from the bulk. */
const quantiles = [0.001, 0.25, 0.5, 0.75, 0.999];

/**
 * A few buckets that cover many. They keep the widest gaps, and before those any gap in which records have `vanished`,
 * since a result there could not be computed again if it seemed to be stale.
 */
export function summariseTimes(buckets: readonly Bucket[], vanished: Ranges): Pick<SegmentPage, "times" | "gapMs"> {
  const exact = union(buckets);
  const rankOf = (gap: Range): number => Number(overlaps([gap], vanished));
  const gaps = subtract(hull(exact), exact)
    .filter((gap) => size([gap]) > limits.timeGrainMs || rankOf(gap) > 0)
    .sort((a, b) => rankOf(b) - rankOf(a) || size([b]) - size([a]));
  const kept = gaps.slice(0, limits.timeBucketsMax - 1);
  const covered = subtract(hull(exact), union(kept));
  const gapMs = subtract(covered, exact).reduce((widest, gap) => Math.max(widest, size([gap])), 0);

  // Estimates take records to be spread evenly within a bucket, which is far from true of one that spans years.
  const cuts = quantiles.map((share) => timeAtShare(buckets, share));
  const pieces = covered.flatMap((range) => cutAt(range, cuts));
  const rowsBefore = (time: number): number => Math.round(rowsWithin(buckets, until(time)));
  return { times: pieces.map(({ from, to }) => ({ from, to, rows: rowsBefore(to) - rowsBefore(from) })), gapMs };
}

/** The start of the bucket in which a share of the records is reached, or its end for a share above a half. */
export function timeAtShare(buckets: readonly Bucket[], share: number): number {
  const edgeOf = ({ from, to }: Bucket): number => (share > 1 / 2 ? to : from);
  let left = share * buckets.reduce((sum, { rows }) => sum + rows, 0);
  for (const bucket of buckets.toSorted((a, b) => edgeOf(a) - edgeOf(b))) {
    left -= bucket.rows;
    if (left <= 0) return edgeOf(bucket);
  }
  return Infinity;
}

function cutAt({ from, to }: Range, cuts: readonly number[]): Range[] {
  const starts = [from, ...new Set(cuts.filter((cut) => cut > from && cut < to))].sort((a, b) => a - b);
  return starts.map((start, at) => ({ from: start, to: starts[at + 1] ?? to }));
}
