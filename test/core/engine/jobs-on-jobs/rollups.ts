import { type Continuum, job, sum, tumbling } from "continuum-pipeline";
import { hourly, hourOf, type Reading, readings } from "../../readings.ts";

const atOnce = { freshness: [{ every: "0ms" }] };

export function daily(hours, options = {}) {
  const days = hours
    .results()
    .window(tumbling("1d"))
    .aggregate((hour) => ({ readings: sum(hour.readings), total: sum(hour.total) }));
  return job("daily", days, { ...atOnce, ...options });
}

export function overall(days) {
  const all = days
    .results()
    .groupBy()
    .aggregate((day) => ({ readings: sum(day.readings) }));
  return job("overall", all, atOnce);
}

/** Three levels of jobs on one stream. They are listed last first, since a config may have them in any order. */
export function rollups({ source = readings(), hours: hourOptions = {}, days: dayOptions = {}, least = 0 } = {}) {
  const hours = hourly(source, hourOptions, least);
  const days = daily(hours, dayOptions);
  return { source, hours, days, jobs: [days, hours], withOverall: [overall(days), days, hours] };
}

const dayOf = (time: Date): number => Math.floor(hourOf(time) / 24);

/** Each day's total and status, such as "12 complete". */
export async function dayTotals(app: Continuum): Promise<Record<number, string>> {
  const rows = await app.query("daily");
  return Object.fromEntries(rows.map((row) => [dayOf(row.windowStart), `${row.total} ${row._status}`]));
}

/** The same by a plain loop. Every day but the last has the status given. */
export function expectedDays(all: readonly Reading[], least = 0, status = "complete"): Record<number, string> {
  const totals: Record<number, number> = {};
  for (const { value, at } of all) if (value >= least) totals[dayOf(at)] = (totals[dayOf(at)] ?? 0) + value;
  const last = String(Math.max(...all.map(({ at }) => dayOf(at))));
  return Object.fromEntries(
    Object.entries(totals).map(([day, total]) => [day, `${total} ${day === last ? "provisional" : status}`]),
  );
}
