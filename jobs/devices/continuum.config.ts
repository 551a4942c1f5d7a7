import { avg, calendar, count, defineConfig, job, max, stream, t } from "continuum-pipeline";

export const readings = stream("readings", {
  columns: { deviceId: t.string(), celsius: t.float(), takenAt: t.timestamp() },
  time: "takenAt",
  // This says when a day is called complete. It drops nothing: a device that was out of reach for a week
  // still revises the days that its readings belong to, and no others.
  lateness: "10m",
  // Time passes even when every device is quiet, which is when the timers below matter most.
  progress: "clock",
});

export const temperatures = job(
  "temperatures",
  readings
    .window(calendar("day"))
    .groupBy("deviceId")
    .aggregate((reading) => ({ readings: count(), mean: avg(reading.celsius), peak: max(reading.celsius) })),
  { freshness: [{ age: "1d", every: "1s" }, { every: "1m" }] },
);

const silenceMs = 20 * 60_000;

/** A row for each time that a device sends nothing for 20 minutes. A reading from that time withdraws it, however late. */
export const silences = job(
  "silences",
  readings.process("silence", {
    key: "deviceId",
    columns: { deviceId: t.string(), lastSeen: t.timestamp(), at: t.timestamp() },
    onEvent({ takenAt }, state) {
      state.setTimer("silent", takenAt.getTime() + silenceMs);
    },
    onTimer({ key, at }, _state, emit) {
      emit({ deviceId: key.deviceId, lastSeen: new Date(at.getTime() - silenceMs), at });
    },
  }),
);

export default defineConfig({ jobs: [temperatures, silences] });
