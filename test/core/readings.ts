import { count, type JobOptions, job, type StreamOptions, stream, sum, t, tumbling } from "continuum-pipeline";

const start = Date.parse("2024-03-01T00:00:00Z");
const hourMs = 3_600_000;
const columns = { sensor: t.string(), value: t.int(), at: t.timestamp() };

export interface Reading {
  readonly sensor: string;
  readonly value: number;
  readonly at: Date;
}

export const hour = (hours: number): Date => new Date(start + Math.round(hours * hourMs));

export function readings(options: Partial<StreamOptions<typeof columns>> = {}) {
  return stream("readings", { columns, time: "at", lateness: "0s", ...options });
}

/**
 * Each `least` is another version of the job: it leaves out smaller values. By default its refreshes wait for
 * no time to pass, so it runs on a virtual clock that stands still.
 */
export function hourly(source = readings(), options: JobOptions<object> = {}, least = 0, name = "hourly") {
  const totals = source
    .where((reading) => reading.value.gte(least))
    .window(tumbling("1h"))
    .aggregate((reading) => ({ readings: count(), total: sum(reading.value) }));
  return job(name, totals, { freshness: [{ every: "0ms" }], ...options });
}

/** Readings in time order over some hours. The values of hour h run from h to h + 3. */
export function during(from: number, to: number, perHour = 4): Reading[] {
  return Array.from({ length: (to - from) * perHour }, (_, n) => ({
    sensor: `s${n % 3}`,
    value: from + Math.floor(n / perHour) + (n % 4),
    at: hour(from + n / perHour),
  }));
}

export type Totals = Record<number, [readings: number, total: number | null]>;

export const hourOf = (time: Date | string): number => Math.floor((new Date(time).getTime() - start) / hourMs);

/** What `hourly` must give, worked out by a plain loop. */
export function expectedTotals(all: readonly Reading[], least = 0): Totals {
  const totals: Totals = {};
  for (const { value, at } of all.filter((reading) => reading.value >= least)) {
    const [readings, total] = totals[hourOf(at)] ?? [0, 0];
    totals[hourOf(at)] = [readings + 1, (total ?? 0) + value];
  }
  return totals;
}
