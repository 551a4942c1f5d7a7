import { itemAt, type SortedList } from "../../../base/live/sorted-list.ts";
import { compareNumbers } from "../../../base/live/values.ts";
import type { Accumulator, Definition } from "./definition.ts";
import { doublesAccumulator, doublesPartial } from "./double-lists.ts";
import { addScaled, type ScaledSums, scaledStddev, scaledStddevOfListSql, scaleFor } from "./scaled-stddev.ts";
import { changeSorted, mergeSorted } from "./sorted-items.ts";

/**
 * A group of up to this many values goes through Welford's method, in sorted order, which keeps the results of earlier
 * releases. That takes a pass over the values for each result, so a larger group goes by exact sums.
 */
export const welfordCountMax = 256;

export const stddev: Definition<"stddev"> = {
  sql: (aggregate) =>
    doublesPartial(
      aggregate,
      (values) =>
        `CASE WHEN len(${values}) > ${welfordCountMax} THEN ${scaledStddevOfListSql(values)} ELSE ${welfordSql(values)} END`,
    ),

  live: (aggregate, mayRetract): Accumulator<Spread> =>
    doublesAccumulator<Spread>(aggregate, {
      start: () => ({ values: [], count: 0, sums: [] }),
      fill(spread, values) {
        mergeSorted(spread.values, values, compareNumbers);
        spread.count = values.length;
        spread.sums = [];
      },
      change(spread, value, sign) {
        changeSorted(spread.values, value, compareNumbers, sign);
        spread.count += sign;
        for (const sums of spread.sums) addScaled(sums, value, sign);
      },
      result: (spread) => (spread.count > welfordCountMax ? fromSums(spread, mayRetract) : welford(spread)),
    }),
};

interface Spread {
  readonly values: SortedList<number>;
  count: number;
  /** The sums at the scales that were last needed, the latest first. Each is kept up as values come and go. */
  sums: ScaledSums[];
}

/** The values are sorted, so that the rounding is the same in whatever order the records came. */
export function welfordSql(values: string): string {
  return `list_aggregate(list_sort(${values}), 'stddev_samp')`;
}

/** These are the steps of `stddev_samp`, in its order. */
function welford({ values }: Spread): number | null {
  let count = 0;
  let mean = 0;
  let squares = 0;
  for (const page of values) {
    for (const value of page) {
      const nextMean = mean + (value - mean) / ++count;
      squares += (value - nextMean) * (value - mean);
      mean = nextMean;
    }
  }
  return count < 2 ? null : Math.sqrt(squares / (count - 1));
}

function fromSums(spread: Spread, mayRetract: boolean): number {
  const magnitude = Math.max(-(itemAt(spread.values, 0) as number), itemAt(spread.values, -1) as number);
  if (!Number.isFinite(magnitude)) return Number.NaN;
  const scale = scaleFor(magnitude);
  const sums = spread.sums.find((each) => each.scale === scale) ?? sumsAt(spread.values, scale);
  // The scale before is kept too, or an outlier that comes and goes would cost a pass over the values each time.
  if (sums !== spread.sums[0]) spread.sums = [sums, ...spread.sums.slice(0, mayRetract ? 1 : 0)];
  return scaledStddev(sums, spread.count);
}

function sumsAt(values: SortedList<number>, scale: number): ScaledSums {
  const sums = { scale, sum: 0n, squares: 0n };
  for (const page of values) for (const value of page) addScaled(sums, value, 1);
  return sums;
}
