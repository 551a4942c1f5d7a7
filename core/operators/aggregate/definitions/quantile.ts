import { insertSorted, itemAt, removeSorted, type SortedList } from "../../../base/live/sorted-list.ts";
import { compareNumbers } from "../../../base/live/values.ts";
import { fusedMultiplyAdd } from "./binary-floats.ts";
import type { Accumulator, Definition } from "./definition.ts";
import { doublesAccumulator, doublesPartial } from "./double-lists.ts";
import { changeSorted, mergeSorted } from "./sorted-items.ts";

export const quantile: Definition<"quantile"> = {
  sql: (aggregate) =>
    doublesPartial(aggregate, (values) => `list_aggregate(${values}, 'quantile_cont', ${aggregate.share})`),

  live(aggregate): Accumulator<Split> {
    const { share } = aggregate;
    return doublesAccumulator<Split>(aggregate, {
      start: () => ({ lower: [], upper: [], lowerCount: 0, count: 0 }),
      fill: (split, values) => fill(split, values, share),
      change(split, value, sign) {
        change(split, value, sign);
        rebalance(split, share);
      },
      result: (split) => interpolate(split, share),
    });
  },
};

/**
 * The values in order, cut in two where the quantile lies: at the last of `lower`, or between that and the first of
 * `upper`. A change moves the cut by one value at most, so nothing has to count its way to a rank.
 */
interface Split {
  readonly lower: SortedList<number>;
  readonly upper: SortedList<number>;
  lowerCount: number;
  count: number;
}

function wantedLowerCount(count: number, share: number): number {
  return count === 0 ? 0 : Math.floor((count - 1) * share) + 1;
}

function fill(split: Split, values: readonly number[], share: number): void {
  split.count = values.length;
  split.lowerCount = wantedLowerCount(values.length, share);
  mergeSorted(split.lower, values.slice(0, split.lowerCount), compareNumbers);
  mergeSorted(split.upper, values.slice(split.lowerCount), compareNumbers);
}

function change(split: Split, value: number, sign: 1 | -1): void {
  const cut = itemAt(split.lower, -1);
  const isLower = cut !== undefined && compareNumbers(value, cut) <= 0;
  changeSorted(isLower ? split.lower : split.upper, value, compareNumbers, sign);
  if (isLower) split.lowerCount += sign;
  split.count += sign;
}

function rebalance(split: Split, share: number): void {
  const wanted = wantedLowerCount(split.count, share);
  for (; split.lowerCount < wanted; split.lowerCount++) move(split.upper, 0, split.lower);
  for (; split.lowerCount > wanted; split.lowerCount--) move(split.lower, -1, split.upper);
}

function move(from: SortedList<number>, rank: number, to: SortedList<number>): void {
  const value = itemAt(from, rank) as number;
  removeSorted(from, value, compareNumbers);
  insertSorted(to, value, compareNumbers);
}

/** This is `quantile_cont`'s own formula. Others that are equal on paper round differently. */
function interpolate({ lower, upper, count }: Split, share: number): number | null {
  if (count === 0) return null;
  const place = (count - 1) * share;
  const past = place - Math.floor(place);
  const low = itemAt(lower, -1) as number;
  return past === 0 ? low : fusedMultiplyAdd(low, 1 - past, (itemAt(upper, 0) as number) * past);
}
