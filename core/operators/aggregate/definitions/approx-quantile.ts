import { firstNotBefore } from "../../../base/live/sorted-list.ts";
import type { ExprNode } from "../../../plan/expressions/expr-node.ts";
import { exprSql } from "../../../sql/expr-sql.ts";
import { bind } from "../../../sql/text.ts";
import { bitsOf, doubleOfBits, fractionBits } from "./binary-floats.ts";
import type { Accumulator, Definition } from "./definition.ts";
import { doubleCaster, doubleSql } from "./doubles.ts";
import { bucketOfEntry, carriedHistogram, countOfEntry, histogramColumn } from "./histograms.ts";

// Each value is rounded to a double with only 7 bits of fraction, which moves it by at most 1 part in 256. The sketch is a
// histogram of those, and the result is their exact quantile. A bucket's number is made of the double's own bits, so
// there is no logarithm for the two forms to disagree on.

export const approxQuantile: Definition<"approxQuantile"> = {
  sql: ({ arg, share }) => ({
    columns: [histogramColumn(bucketSql(arg))],
    finish: ([entries = ""]) => quantileSql(entries, share),
  }),

  live(aggregate): Accumulator<Histogram> {
    const toDouble = doubleCaster(aggregate.arg.type);
    return {
      source: aggregate,
      partials: ([entries = ""]) => carriedHistogram(entries),
      start: () => ({ buckets: [], counts: [], total: 0, cursor: 0, beforeCursor: 0 }),
      add: (histogram, value, _row, sign) => change(histogram, bucketOf(toDouble(value)), sign),
      absorb: (histogram, [buckets, counts]) =>
        (buckets as number[]).reduce(
          (bytes, bucket, at) => bytes + change(histogram, bucket, (counts as number[])[at] ?? 0),
          0,
        ),
      result: (histogram) => quantileOf(histogram, aggregate.share),
    };
  },
};

const keptBits = 7;
const droppedBits = BigInt(fractionBits - keptBits);
const halfBucket = 1n << (droppedBits - 1n);

// Buckets are numbered in the order of their values, and so that none is negative. NaN is last, as it is for `quantile`.

const zeroBucket = 2 ** 18;
const stepsToInfinity = Number(bitsOf(Infinity) >> droppedBits);
const nanBucket = zeroBucket + stepsToInfinity + 1;
/** A finite value beyond this is rounded down to it, and never up to infinity. */
const finiteMax = doubleOfBits(BigInt(stepsToInfinity - 1) << droppedBits);

export function bucketSql(arg: ExprNode): string {
  const value = `(${exprSql(arg)})::DOUBLE`;
  const rounded = `(least(abs(${value}), ${doubleSql(finiteMax)})::BIT::BIGINT + ${halfBucket}) >> ${droppedBits}`;
  const steps = `CASE WHEN isinf(${value}) THEN ${stepsToInfinity} ELSE ${rounded} END`;
  return `CASE WHEN isnan(${value}) THEN ${nanBucket} ELSE ${zeroBucket} + sign(${value}) * ${steps} END::INTEGER`;
}

function bucketOf(value: number): number {
  if (Number.isNaN(value)) return nanBucket;
  const rounded = (bitsOf(Math.min(Math.abs(value), finiteMax)) + halfBucket) >> droppedBits;
  return zeroBucket + Math.sign(value) * (Number.isFinite(value) ? Number(rounded) : stepsToInfinity);
}

/** The bits that follow infinity's are a NaN, so that bucket needs no case of its own. */
function valueOfBucketSql(bucket: string): string {
  const steps = `(${bucket} - ${zeroBucket})`;
  return `(sign(${steps}) * (abs(${steps}) << ${droppedBits})::BIT::DOUBLE)`;
}

function valueOfBucket(bucket: number): number {
  const steps = bucket - zeroBucket;
  return Math.sign(steps) * doubleOfBits(BigInt(Math.abs(steps)) << droppedBits);
}

function quantileSql(entries: string, share: number): string {
  const total = `list_sum(list_transform(${entries}, lambda _e: ${countOfEntry("_e")}))::BIGINT`;
  const place = `((${total} - 1) * ${doubleSql(share)})`;
  const nearest = `struct_pack(low := ${bucketAtSql(entries, `floor(${place})`)},
    high := ${bucketAtSql(entries, `ceil(${place})`)}, past := ${place} - floor(${place}))`;
  const low = valueOfBucketSql("_near.low");
  const between = `${low} * (1 - _near.past) + ${valueOfBucketSql("_near.high")} * _near.past`;
  return bind("_near", nearest, `CASE WHEN _near.low = _near.high THEN ${low} ELSE ${between} END`);
}

/** Walks the buckets with the number of values still `_left` to pass. Once it is there, that holds -1 less the bucket. */
function bucketAtSql(entries: string, rank: string): string {
  const count = countOfEntry("_e");
  const step = `CASE WHEN _left < 0 THEN _left WHEN _left < ${count} THEN -1 - ${bucketOfEntry("_e")} ELSE _left - ${count} END`;
  return `(-1 - list_reduce(list_sort(${entries}), lambda _left, _e: ${step}, ${rank}::BIGINT))`;
}

interface Histogram {
  /** In order, and only those that have values. */
  readonly buckets: number[];
  readonly counts: number[];
  total: number;
  /** Where the quantile last was among the buckets. A new value moves it by one at most, so it is never sought far. */
  cursor: number;
  /** The number of values in the buckets before that one. */
  beforeCursor: number;
}

/** A slot in each of the two arrays, with their room to grow. */
const bucketBytes = 24;

/** Adds so many values to a bucket, or retracts one. Returns the bytes that the histogram grew by. */
function change(histogram: Histogram, bucket: number, by: number): number {
  const { buckets, counts } = histogram;
  const at = firstNotBefore(buckets, (other) => other < bucket);
  const isBeforeCursor = at < histogram.cursor;
  histogram.total += by;
  if (isBeforeCursor) histogram.beforeCursor += by;
  if (buckets[at] !== bucket) {
    buckets.splice(at, 0, bucket);
    counts.splice(at, 0, by);
    if (isBeforeCursor) histogram.cursor++;
    return bucketBytes;
  }
  counts[at] = (counts[at] as number) + by;
  if (counts[at] !== 0) return 0;
  buckets.splice(at, 1);
  counts.splice(at, 1);
  if (isBeforeCursor) histogram.cursor--;
  return -bucketBytes;
}

function quantileOf(histogram: Histogram, share: number): number | null {
  if (histogram.total === 0) return null;
  const place = (histogram.total - 1) * share;
  const past = place - Math.floor(place);
  const low = bucketAt(histogram, Math.floor(place));
  const high = bucketAt(histogram, Math.ceil(place));
  return low === high ? valueOfBucket(low) : valueOfBucket(low) * (1 - past) + valueOfBucket(high) * past;
}

/** Moves the cursor to the bucket that has the value of some rank, counting from 0. */
function bucketAt(histogram: Histogram, rank: number): number {
  const countAtCursor = (): number => histogram.counts[histogram.cursor] as number;
  while (histogram.beforeCursor > rank) {
    histogram.cursor--;
    histogram.beforeCursor -= countAtCursor();
  }
  while (histogram.beforeCursor + countAtCursor() <= rank) {
    histogram.beforeCursor += countAtCursor();
    histogram.cursor++;
  }
  return histogram.buckets[histogram.cursor] as number;
}
