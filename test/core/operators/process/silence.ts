import { type Continuum, type Flow, stream, t } from "continuum-pipeline";

const origin = Date.parse("2026-06-01T00:00:00Z");
export const minute = (minutes: number): Date => new Date(origin + minutes * 60_000);
export const minutesOf = (time: Date | string): number => (new Date(time).getTime() - origin) / 60_000;

export const ping = (device: string, minutes: number) => ({ device, at: minute(minutes) });

export function pingsOf(options = {}, name = "pings") {
  const columns = { device: t.string(), at: t.timestamp() };
  return stream(name, { columns, time: "at", lateness: "0s", progress: "manual", ...options });
}

export const alertColumns = { device: t.string(), at: t.timestamp() };

/** A row for each device that has been silent for 20 minutes. `calls` notes each call, as "a@5" or "a@25!". */
export function silenceOf(pings: Flow<{ device: string; at: Date }>, calls: string[] = []) {
  return pings.process("silence", {
    key: "device",
    columns: alertColumns,
    onEvent({ device, at }, state) {
      calls.push(`${device}@${minutesOf(at)}`);
      state.setTimer("quiet", at.getTime() + 20 * 60_000);
    },
    onTimer({ key, at }, _, emit) {
      calls.push(`${key.device}@${minutesOf(at)}!`);
      emit({ device: key.device, at });
    },
  });
}

/** A job's rows, each as "a@25". */
export async function alerts(app: Continuum, job = "silent"): Promise<string[]> {
  return (await app.query(job)).map(({ device, at }) => `${device}@${minutesOf(at)}`);
}
