import { avg, calendar, count, defineConfig, job, max, stream, t } from "continuum-pipeline";

export const readings = stream("readings", {
  columns: { deviceId: t.string(), celsius: t.float(), takenAt: t.timestamp() },
  time: "takenAt",
  // This says when a day is called complete. It drops nothing: a device that was out of reach for a week
  // still revises the days that its readings belong to, and no others.
  lateness: "10m",
});

export const temperatures = job(
  "temperatures",
  readings
    .window(calendar("day"))
    .groupBy("deviceId")
    .aggregate((reading) => ({ readings: count(), mean: avg(reading.celsius), peak: max(reading.celsius) })),
  { freshness: [{ age: "1d", every: "1s" }, { every: "1m" }] },
);

export default defineConfig({ jobs: [temperatures] });
