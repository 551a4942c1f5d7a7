import { defineConfig, job, stream, t } from "continuum-pipeline";

export const readings = stream("readings", {
  columns: { device: t.int(), at: t.timestamp() },
  time: "at",
  lateness: "0s",
});

export const silenceMs = 86_400_000;

/** A row for each reading, and one for each device that has been silent for a day. */
export const silences = job(
  "silences",
  readings.process("silence", {
    key: "device",
    columns: { device: t.int(), isSilent: t.boolean() },
    onEvent({ device, at }, state, emit) {
      state.setTimer("quiet", at.getTime() + silenceMs);
      emit({ device, isSilent: false });
    },
    onTimer: ({ key }, _, emit) => emit({ device: key.device, isSilent: true }),
  }),
);

export default defineConfig({ jobs: [silences] });
