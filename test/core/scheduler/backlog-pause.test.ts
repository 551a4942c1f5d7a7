import { count, embeddedLog, job } from "continuum-pipeline";
import { afterEach, expect, test, vi } from "vitest";
import { BacklogPause } from "../../../core/scheduler/backlog-pause.ts";
import { Deployment, eventually, live, streamStatus, totals } from "../deployment.ts";
import { HeldLog } from "../held-log.ts";
import { withLimits } from "../paths.ts";
import { during, expectedTotals, hour, hourly, readings } from "../readings.ts";

afterEach(() => vi.restoreAllMocks());

/** Every refresh is then a bulk one, and a pause lasts as long as the test. */
const pausing = { quickRows: 10, liveRows: -1, partialsCostFactor: Infinity, backlogPauseFactor: 1e9 };

test("a total over all time is not computed again for each piece of a backlog, and is up to date once that ends", async () => {
  const log = new HeldLog(embeddedLog({ partitions: 1 }));
  const deployment = new Deployment();
  const source = readings({ archive: { segmentSize: "32KiB" } });
  const total = job(
    "total",
    source.groupBy().aggregate(() => ({ readings: count() })),
  );
  const app = await deployment.open({ log, jobs: [total, hourly(source)] });
  const backlog = during(0, 12, 500);
  await app.append("readings", backlog);
  log.allows = ({ from }) => from >= 4000;
  const counted = async () => (await app.query("total"))[0]?.readings;
  const rests = vi.spyOn(BacklogPause.prototype, "restMs");
  const readDownTo = async (offset) => {
    log.allows = ({ from }) => from >= offset;
    await eventually(async () => (await streamStatus(app)).unread < offset + 1000).toBe(true);
  };
  await withLimits(pausing, () =>
    live(app, async () => {
      await readDownTo(4000);
      await eventually(counted).toBeGreaterThan(0);
      await readDownTo(3000);
      await eventually(async () => rests.mock.results.some(({ value }) => value > 0)).toBe(true);
      await readDownTo(1000);
      expect(await counted()).toBeLessThanOrEqual(3000);
      log.allows = () => true;
      await eventually(counted).toBe(backlog.length);
      await eventually(() => totals(app, { to: hour(12) })).toEqual(expectedTotals(backlog));
    }),
  );
  expect(deployment.complaints).toEqual([]);
});
