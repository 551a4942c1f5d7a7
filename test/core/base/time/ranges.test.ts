import fc from "fast-check";
import { expect, test } from "vitest";
import { coarsen, coarsenRanges } from "../../../../core/base/time/buckets.ts";
import {
  contains,
  hull,
  intersect,
  overlaps,
  type Range,
  size,
  subtract,
  union,
  widen,
} from "../../../../core/base/time/ranges.ts";
import { seeded } from "../../../laws/seeds.ts";

const line = Array.from({ length: 100 }, (_, at) => at - 50);
const range = fc
  .tuple(fc.integer({ min: -30, max: 30 }), fc.integer({ min: -1, max: 9 }))
  .map(([from, width]) => ({ from, to: from + width }));
const lists = fc.array(range, { maxLength: 8 });
const sets = lists.map((list) => union(list));
const pointsOf = (list: readonly Range[]): number[] =>
  line.filter((at) => list.some(({ from, to }) => from <= at && at < to));

/** The one way to write a set of points. */
function rangesOf(points: readonly number[]): Range[] {
  const ends = points.filter((at) => !points.includes(at + 1));
  return points.filter((at) => !points.includes(at - 1)).map((from, at) => ({ from, to: Number(ends[at]) + 1 }));
}

test("range sets behave as sets of points", () =>
  fc.assert(
    fc.property(lists, sets, (list, b) => {
      const [a, inA, inB] = [union(list), pointsOf(list), pointsOf(b)];
      const shared = inA.filter((at) => inB.includes(at));
      expect(a).toEqual(rangesOf(inA));
      expect(union(a, b)).toEqual(rangesOf(pointsOf([...list, ...b])));
      expect(subtract(a, b)).toEqual(rangesOf(inA.filter((at) => !inB.includes(at))));
      expect(intersect(a, b)).toEqual(rangesOf(shared));
      expect(overlaps(a, b)).toBe(shared.length > 0);
      expect([size(a), line.filter((at) => contains(a, at))]).toEqual([inA.length, inA]);
      expect(pointsOf(hull(a))).toEqual(line.filter((at) => at >= Math.min(...inA) && at <= Math.max(...inA)));
    }),
    seeded(20, 1000),
  ));

test("widening adds exactly the points within reach", () =>
  fc.assert(
    fc.property(sets, fc.nat(8), fc.nat(8), (set, before, after) => {
      const reached = line.filter((at) => pointsOf(set).some((point) => point - before <= at && at <= point + after));
      expect(widen(set, before, after)).toEqual(rangesOf(reached));
    }),
    seeded(21, 200),
  ));

test("coarsening keeps to its limit, and loses no point and no row", () =>
  fc.assert(
    fc.property(sets, fc.integer({ min: 1, max: 5 }), (set, count) => {
      const coarse = coarsenRanges(set, count);
      expect(coarse.length).toBeLessThanOrEqual(count);
      expect([subtract(set, coarse), hull(coarse)]).toEqual([[], hull(set)]);
      const buckets = coarsen(
        set.map((each) => ({ ...each, rows: 3 })),
        count,
      );
      expect(buckets.reduce((rows, bucket) => rows + bucket.rows, 0)).toBe(3 * set.length);
    }),
    seeded(22, 500),
  ));
