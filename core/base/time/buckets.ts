import { limits } from "../limits.ts";
import { intersect, type Range, type Ranges, size } from "./ranges.ts";

/** A stretch of event time and how many records lie in it. */
export interface Bucket extends Range {
  readonly rows: number;
}

/** Joins buckets that overlap or are at most `gap` apart. */
export function joinBuckets(buckets: readonly Bucket[], gap = 0): Bucket[] {
  const joined: Bucket[] = [];
  for (const bucket of buckets.toSorted((a, b) => a.from - b.from)) {
    const last = joined.at(-1);
    if (!last || bucket.from - last.to > gap) joined.push(bucket);
    else
      joined[joined.length - 1] = { from: last.from, to: Math.max(last.to, bucket.to), rows: last.rows + bucket.rows };
  }
  return joined;
}

/** At most `count` buckets that cover the same records, kept apart at the widest gaps. */
export function coarsen(buckets: readonly Bucket[], count: number = limits.timeBucketsMax): Bucket[] {
  const joined = joinBuckets(buckets);
  const gaps = joined.slice(1).map((bucket, at) => bucket.from - (joined[at]?.to ?? 0));
  return joinBuckets(joined, gaps.sort((a, b) => b - a)[count - 1] ?? 0);
}

/** A superset of `ranges` that has at most `count` ranges. */
export function coarsenRanges(ranges: readonly Range[], count: number): Ranges {
  const buckets = ranges.map(({ from, to }) => ({ from, to, rows: 0 }));
  return coarsen(buckets, count).map(({ from, to }) => ({ from, to }));
}

/** Estimates the records within some ranges, taking them to be spread evenly within each bucket. */
export function rowsWithin(buckets: readonly Bucket[], ranges: Ranges): number {
  return buckets.reduce((sum, bucket) => sum + (bucket.rows * size(intersect([bucket], ranges))) / size([bucket]), 0);
}

/** The index of one batch's event times, from buckets of any number and size. */
export function mergeBuckets(buckets: readonly Bucket[]): Bucket[] {
  const joined = joinBuckets(buckets, limits.timeGrainMs);
  return joined.length > limits.timeBucketsMax ? coarsen(joined) : joined;
}

/** The same index, from the times themselves. A NaN is no time. */
export function bucketsOfTimes(times: Float64Array): Bucket[] {
  const grain = limits.timeGrainMs;
  const buckets: Bucket[] = [];
  // Most times are near the one before, so only the bucket that took that one is tried.
  let from = Infinity;
  let to = -Infinity;
  let rows = 0;
  for (let at = 0; at < times.length; at++) {
    const time = times[at] as number;
    if (Number.isNaN(time)) continue;
    if (rows > 0 && (time - to > grain || from - (time + 1) > grain)) {
      buckets.push({ from, to, rows });
      rows = 0;
    }
    if (rows === 0 || time < from) from = time;
    if (rows === 0 || time >= to) to = time + 1;
    rows++;
  }
  return mergeBuckets(rows > 0 ? [...buckets, { from, to, rows }] : buckets);
}
