import fc from "fast-check";
import { expect, test } from "vitest";
import { allTime } from "../../../core/base/time/ranges.ts";
import { progressBy, reconfirm } from "../../../core/catalog/stream/confirmed-time.ts";
import { seeded } from "../../laws/seeds.ts";

const start = { confirmed: allTime.from, recent: [] };
const spanOf = (lastTimes, partition = 0) => ({ lane: `1/${partition}`, from: 0, to: lastTimes.length, lastTimes });
const afterReads = (reads, from = start) => reads.reduce((before, times) => progressBy(before, [spanOf(times)]), from);
const steps = (from, count, gap = 1) => Array.from({ length: count }, (_, at) => from + at * gap);
const oneByOne = (times) => times.map((time) => [time]);
const far = 1e9;

test("ten outliers confirm nothing, wherever they fall and however the records are divided into reads", () => {
  const outliers = fc.array(fc.tuple(fc.nat(60), fc.integer({ min: far, max: 100 * far })), { maxLength: 10 });
  fc.assert(
    fc.property(fc.nat(60), outliers, fc.integer({ min: 1, max: 30 }), (count, placed, readSize) => {
      const times = steps(0, count, 10);
      for (const [at, time] of placed) times.splice(at, 0, time);
      const reads = steps(0, Math.ceil(times.length / readSize), readSize).map((at) => times.slice(at, at + readSize));
      expect(afterReads(reads).confirmed).toBeLessThan(count * 10);
    }),
    seeded(1, 100),
  );
});

test("outliers don't add up, over time or over many partitions", () => {
  const everyFifth = steps(0, 1000).map((time) => (time % 5 === 4 ? far : time));
  expect(afterReads(oneByOne(everyFifth)).confirmed).toBe(998);
  const partitions = steps(0, 100).map((partition) => spanOf([...steps(0, 19), far], partition));
  expect(steps(15, 4)).toContain(progressBy(start, partitions).confirmed);
});

test("a steady stream is confirmed up to its newest record, late records or not", () => {
  expect(afterReads([steps(0, 20, 60)]).confirmed).toBe(19 * 60);
  expect(afterReads(oneByOne(steps(0, 100).map((time) => (time % 4 === 0 ? -far : time)))).confirmed).toBe(99);
});

test("a jump counts from its eleventh record, and older records don't take it back", () => {
  const before = afterReads([steps(0, 20), steps(far, 10)]);
  expect(before.confirmed).toBe(19);
  expect(afterReads([[far + 10], steps(0, 20)], before).confirmed).toBe(far + 10);
});

test("outliers that are decoded again don't confirm themselves", () => {
  const before = afterReads([steps(0, 20), steps(far, 8)]);
  expect(reconfirm(before, [spanOf(steps(far, 8))])).toEqual(before);
});
