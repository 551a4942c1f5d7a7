import { type Bucket, rowsWithin } from "../base/time/buckets.ts";
import { allTime, intersect, type Ranges, since, until } from "../base/time/ranges.ts";

/** The newest of some times that have about this many rows, or all of them. One instant may have many more. */
export function newestPart(buckets: readonly Bucket[], times: Ranges, rows: number): Ranges {
  return smallestWith(buckets, times, rows, (width) => since(allTime.to - width));
}

/** The same, from the other end. */
export function oldestPart(buckets: readonly Bucket[], times: Ranges, rows: number): Ranges {
  return smallestWith(buckets, times, rows, (width) => until(allTime.from + width));
}

/** Finds by bisection how wide a span must be for its share of `times` to have enough rows. */
function smallestWith(
  buckets: readonly Bucket[],
  times: Ranges,
  rows: number,
  spanOf: (width: number) => Ranges,
): Ranges {
  if (rowsWithin(buckets, times) <= rows) return times;
  let tooNarrow = 0;
  let wideEnough = allTime.to - allTime.from;
  while (wideEnough - tooNarrow > 1) {
    const width = Math.floor((tooNarrow + wideEnough) / 2);
    if (rowsWithin(buckets, intersect(times, spanOf(width))) < rows) tooNarrow = width;
    else wideEnough = width;
  }
  return intersect(times, spanOf(wideEnough));
}
