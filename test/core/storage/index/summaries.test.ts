import fc from "fast-check";
import { expect, test } from "vitest";
import { limits } from "../../../../core/base/limits.ts";
import { rowsWithin } from "../../../../core/base/time/buckets.ts";
import { overlaps, subtract, union } from "../../../../core/base/time/ranges.ts";
import { planPages } from "../../../../core/catalog/index/plan-pages.ts";
import { summariseTimes } from "../../../../core/catalog/stream/summary-times.ts";
import { testProject } from "../../project.ts";
import { during, hour, readings } from "../../readings.ts";
import { setLimits } from "../../set-limits.ts";
import { coldProcess, tinyIndex } from "./history.ts";

const bucket = fc
  .record({ from: fc.nat(1e7), length: fc.integer({ min: 1, max: 1e4 }), rows: fc.integer({ min: 1, max: 1e6 }) })
  .map(({ from, length, rows }) => ({ from, to: from + length, rows }));
const rowsOf = (buckets: readonly { rows: number }[]): number => buckets.reduce((sum, { rows }) => sum + rows, 0);

test("a summary covers its buckets, keeps their count, and says how long a gap it hides", () => {
  fc.assert(
    fc.property(fc.array(bucket, { maxLength: 200, size: "max" }), bucket, (buckets, lost) => {
      const vanished = subtract([lost], union(buckets)).slice(0, 1);
      const { times, gapMs } = summariseTimes(buckets, vanished);
      expect(subtract(union(buckets), union(times))).toEqual([]);
      expect(rowsOf(times)).toBe(rowsOf(buckets));
      expect(times.length).toBeLessThanOrEqual(limits.timeBucketsMax + 5);
      expect(overlaps(times, vanished)).toBe(false);
      for (const { from, to } of subtract(union(times), union(buckets))) expect(to - from).toBeLessThanOrEqual(gapMs);
    }),
    { numRuns: 50 },
  );
});

test("records with stray times don't dilute a summary's estimate of the rest", () => {
  const strays = Array.from({ length: 100 }, (_, at) => ({ from: at * 1e9, to: at * 1e9 + 1, rows: 1 }));
  const dense = Array.from({ length: 64 }, (_, at) => ({
    from: 5e10 + at * 1e3,
    to: 5e10 + (at + 1) * 1e3,
    rows: 1e6,
  }));
  const { times } = summariseTimes([...strays, ...dense], []);
  expect(rowsWithin(times, union(dense)) / rowsOf(dense)).toBeCloseTo(1);
});

test("the catalog's entries and the tree's height stay bounded while 100,000 segments arrive", () => {
  let roots: { id: string; age: number; height?: number }[] = [];
  let most = 0;
  for (let age = 0; age < 100_000; age += 50) {
    roots.push(...Array.from({ length: 50 }, (_, at) => ({ id: "", age: age + at })));
    for (;;) {
      const planned = planPages(roots, { ageOf: (entry) => entry.age, kindOf: () => "" });
      if (planned.length === 0) break;
      const packed = new Set(planned.flat());
      const pages = planned.map(([first]) => ({ ...first, height: (first.height ?? 0) + 1 }));
      roots = [...roots.filter((entry) => !packed.has(entry)), ...pages];
    }
    most = Math.max(most, roots.length);
  }
  expect(most).toBeLessThanOrEqual(limits.recentEntriesKept + limits.pageEntriesMax + limits.rootPagesMax);
  expect(Math.max(...roots.map(({ height = 0 }) => height))).toBeLessThanOrEqual(4);
});

test("reports show the gaps that a summary hides, and a page of rows reads only the nearest segments", async () => {
  setLimits({ ...tinyIndex, timeBucketsMax: 1 });
  const project = await testProject({ streams: [readings()] });
  for (let at = 0; at < 80; at += 10) {
    await project.app.append("readings", during(at, at + 1));
    await project.run();
    await project.app.archive();
  }
  await project.run();
  const { app, fetched } = await coldProcess(project);
  const { ranges } = await app.catalog("readings", { from: hour(5), to: hour(15) });
  expect(ranges).toMatchObject([{ from: hour(10).toISOString(), rows: 4 }]);

  const { url } = await app.serve({ port: 0 });
  const get = async (path: string) => (await fetch(`${url}/v1/${path}`)).json();
  expect((await get("timeline")).streams[0].ranges).toHaveLength(8);
  expect((await get("streams/readings/rows?limit=2")).rows).toHaveLength(2);
  expect(fetched("segments")).toBe(1);
});
