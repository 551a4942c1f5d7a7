import { statSync } from "node:fs";
import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test } from "vitest";
import { catalogRows, entriesOf } from "../catalog-rows.ts";
import { Deployment, eventually, live, segments, streamStatus, totals } from "../deployment.ts";
import { during, expectedTotals, hour, hourly, readings } from "../readings.ts";

test("a live run compacts small segments, and sweeps the old ones only after the grace period", async () => {
  const clock = new VirtualClock();
  const deployment = new Deployment(clock);
  const app = await deployment.open({ jobs: [hourly()] });
  for (let at = 0; at < 8; at++) {
    await app.append("readings", during(at, at + 1));
    await app.run({ once: true });
    await app.archive();
  }
  const records = await app.query("readings");
  await live(app, async () => {
    await eventually(() => segments(app)).toMatchObject([{ rows: 32 }]);
    expect(deployment.files("store")).toHaveLength(18);
    clock.advance("11m");
    await eventually(() => deployment.files("store")).toHaveLength(2);
  });
  expect(await app.query("readings")).toEqual(records);
  expect(await app.rerun("hourly")).toMatchObject({ added: 0, changed: 0, removed: 0 });
});

test("archive.keep drops old segments and keeps their results, which a re-run then refuses to touch", async () => {
  const app = await new Deployment().open({ jobs: [hourly(readings({ archive: { keep: "3h", segmentAge: "0s" } }))] });
  await live(app, async () => {
    await app.append("readings", during(0, 2));
    await eventually(() => segments(app)).toHaveLength(1);
    await app.append("readings", during(6, 9));
    await eventually(() => segments(app)).toMatchObject([{ from: hour(6).toISOString() }]);
    await eventually(() => totals(app)).toEqual(expectedTotals([...during(0, 2), ...during(6, 9)]));
  });
  expect((await streamStatus(app)).accepted).toBe(20);
  await expect(app.rerun("hourly")).rejects.toThrow(/has expired.*--from 2024-03-01T02:00/);
});

test("patches fold into a base, and no row changes", async () => {
  const deployment = new Deployment();
  const app = await deployment.open({ jobs: [hourly()] });
  const all = during(0, 13);
  await live(app, async () => {
    for (const [at, reading] of all.entries()) {
      await app.append("readings", [reading]);
      await eventually(() => entriesOf(deployment.directory, "job")[0]?.slices.at(-1).coverage.streams).toEqual({
        readings: expect.toSatisfy((lanes: object) => countOf(lanes) === at + 1),
      });
    }
    await eventually(() => entriesOf(deployment.directory, "layer/hourly").length).toBeLessThan(10);
  });
  expect(await totals(app)).toEqual(expectedTotals(all));
});

function countOf(lanes: object): number {
  return Object.values(lanes)
    .flat()
    .reduce((sum, { from, to }) => sum + to - from, 0);
}

test("the cache stays within its bound, and deleting it under a live run loses nothing", async () => {
  const deployment = new Deployment();
  const app = await deployment.open({ cache: "8KiB", jobs: [hourly(readings({ archive: { segmentSize: "16KiB" } }))] });
  const cached = () => deployment.files("cache/objects").reduce((sum, file) => sum + statSync(file).size, 0);
  await app.append("readings", during(0, 4, 600));
  await app.run({ once: true });
  expect((await segments(app)).reduce((sum, { bytes }) => sum + bytes, 0)).toBeGreaterThan(16_384);
  expect(await app.query("readings")).toHaveLength(2400);
  expect(cached()).toBeGreaterThan(0);
  expect(cached()).toBeLessThanOrEqual(8192);

  const late = { sensor: "late", value: 100, at: hour(0.5) };
  await live(app, async () => {
    deployment.remove("cache");
    await app.append("readings", [late]);
    await eventually(() => totals(app)).toEqual(expectedTotals([...during(0, 4, 600), late]));
  });
  expect(await app.rerun("hourly")).toMatchObject({ added: 0, changed: 0, removed: 0 });
});

/** Takes in the same 16 batches of records over some hours of live running, and measures what is left. */
async function footprintAfter(hours: number) {
  const steps = Math.ceil(hours / 24);
  const clock = new VirtualClock(hour(16));
  const deployment = new Deployment(clock);
  const app = await deployment.open({ jobs: [hourly(readings({ progress: "clock" }))] });
  const pass = async (duration: string) => {
    clock.advance(duration);
    await expect
      .poll(async () => (await streamStatus(app)).frontier, { timeout: 60_000, interval: 2 })
      .toBe(new Date(clock.now()).toISOString());
  };
  await live(app, async () => {
    for (let batch = 0; batch < 16; batch++) {
      await app.append("readings", during(batch, batch + 1));
      await eventually(() => streamStatus(app)).toMatchObject({ accepted: 4 * (batch + 1) });
      for (let step = 0; step < steps; step++) await pass(`${(hours * 60) / 16 / steps}m`);
      await eventually(() => entriesOf(deployment.directory, "read/readings")).toEqual([]);
    }
    await eventually(async () => {
      await pass("11m");
      const isLeftOver = ({ collection, body }: { collection: string; body: string | null }) =>
        body === null || ["garbage", "upload", "hold"].includes(collection);
      return [(await segments(app)).length < 8, catalogRows(deployment.directory).filter(isLeftOver)];
    }).toEqual([true, []]);
  });
  expect(await totals(app, { require: "complete" })).toEqual(expectedTotals(during(0, 16)));
  const rows = catalogRows(deployment.directory).filter(({ body }) => body !== null);
  const [objects, listed] = [deployment.files("store").length, 2 * (await segments(app)).length];
  return { entries: rows.length, bytes: JSON.stringify(rows).length, objects, listed };
}

test("a week of live running leaves no more than eight hours do with the same records", async () => {
  const [hours, week] = [await footprintAfter(8), await footprintAfter(168)];
  // Which segments meet in a compaction varies from run to run, by less than one round of it.
  expect(week.entries).toBeLessThan(hours.entries + 8);
  expect(week.bytes).toBeLessThan(hours.bytes * 1.25);
  for (const { objects, listed } of [hours, week]) {
    expect(objects).toBe(listed);
    expect(objects).toBeLessThan(16);
  }
});
