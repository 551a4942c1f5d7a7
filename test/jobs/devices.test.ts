import { harness } from "continuum-pipeline/testing";
import { expect, onTestFinished, test } from "vitest";
import config, { readings, silences, temperatures } from "../../jobs/devices/continuum.config.ts";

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

test("a device that goes silent is reported with no further record, until a late reading shows that it wasn't", async () => {
  const fleet = await harness(config, { now: "2024-03-01T06:00Z" });
  onTestFinished(() => fleet.close());
  const reading = (time: string) => ({ deviceId: "buoy", celsius: 10, takenAt: `2024-03-01T${time}Z` });
  const silence = (lastSeen: string, at: string) => ({
    deviceId: "buoy",
    lastSeen: new Date(`2024-03-01T${lastSeen}Z`),
    at: new Date(`2024-03-01T${at}Z`),
    _status: "complete",
  });
  await fleet.send(readings, [reading("06:00")]);
  // A reading may be ten minutes late, so twenty minutes of silence are certain only after thirty.
  await fleet.tick("30m");
  expect(await fleet.rows(silences)).toEqual([]);
  await fleet.tick("1m");
  expect(await fleet.rows(silences)).toEqual([silence("06:00", "06:20")]);

  await fleet.send(readings, [reading("06:15")]);
  expect(await fleet.rows(silences)).toEqual([]);
  await fleet.tick("15m");
  expect(await fleet.rows(silences)).toEqual([silence("06:15", "06:35")]);
});
