import { harness } from "continuum-pipeline/testing";
import { expect, onTestFinished, test } from "vitest";
import config, { readings, temperatures } from "../../jobs/devices/continuum.config.ts";

test("a reading that is days late revises its own day, though that day has left the log", async () => {
  const fleet = await harness(config);
  onTestFinished(() => fleet.close());
  await fleet.send(readings, [
    { deviceId: "buoy", celsius: 10, takenAt: "2024-03-01T06:00Z" },
    { deviceId: "buoy", celsius: 12, takenAt: "2024-03-06T06:00Z" },
  ]);
  await fleet.archive({ trim: true });
  const [first, sixth] = await fleet.rows(temperatures);
  expect(first).toMatchObject({ readings: 1, mean: 10, _status: "complete" });

  await fleet.send(readings, [{ deviceId: "buoy", celsius: 15, takenAt: "2024-03-01T14:00Z" }]);
  expect(await fleet.rows(temperatures)).toEqual([{ ...first, readings: 2, mean: 12.5, peak: 15 }, sixth]);
});
