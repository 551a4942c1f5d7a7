import { timestampRange } from "./instant.ts";
import type { Range } from "./ranges.ts";

export const calendarUnits = ["hour", "day", "week", "month", "quarter", "year"] as const;
export type CalendarUnit = (typeof calendarUnits)[number];

/**
 * Calendar windows begin and end on a quarter of an hour. Every zone's offset has been a multiple of it since
 * 1980; older offsets are rounded to it.
 */
export const calendarGrainMs = 900_000;

const hourMs = 3_600_000;
const dayMs = 24 * hourMs;
const longestMs = {
  hour: hourMs,
  day: dayMs,
  week: 7 * dayMs,
  month: 31 * dayMs,
  quarter: 92 * dayMs,
  year: 366 * dayMs,
};
const formats = new Map<string, Intl.DateTimeFormat>();

function formatOf(zone: string): Intl.DateTimeFormat {
  const format = formats.get(zone) ?? new Intl.DateTimeFormat("en-US", { timeZone: zone, timeZoneName: "longOffset" });
  formats.set(zone, format);
  return format;
}

export function isZone(zone: string): boolean {
  try {
    return typeof zone === "string" && formatOf(zone) !== undefined;
  } catch {
    return false;
  }
}

function offsetMs(time: number, zone: string): number {
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(formatOf(zone).format(time)) ?? [];
  const grains = Math.round((Number(hours) * 60 + Number(minutes)) / 15);
  return (sign === "-" ? -1 : 1) * grains * calendarGrainMs;
}

/** The latest that the zone's clocks have shown. Some have gone back over midnight, and a day must not begin twice. */
function latestShown(time: number, offset: number, zone: string): number {
  let latest = time + offset;
  for (let back = offsetMs(time - dayMs, zone) - offset; back > 0; back -= calendarGrainMs) {
    latest = Math.max(latest, time - back + offsetMs(time - back, zone));
  }
  return latest;
}

/** Equal for two instants in one window. An hour's includes the offset, so a repeated hour is two windows. */
function labelOf(time: number, unit: CalendarUnit, zone: string): string | number {
  const offset = offsetMs(time, zone);
  const local = new Date(unit === "hour" ? time + offset : latestShown(time, offset, zone));
  const month = local.getUTCFullYear() * 12 + local.getUTCMonth();
  switch (unit) {
    case "hour":
      return `${Math.floor(local.getTime() / hourMs)} ${offset}`;
    case "day":
      return Math.floor(local.getTime() / dayMs);
    case "week":
      // The epoch was a Thursday, and weeks start on Monday.
      return Math.floor((local.getTime() / dayMs + 3) / 7);
    case "month":
      return month;
    case "quarter":
      return Math.floor(month / 3);
    case "year":
      return local.getUTCFullYear();
  }
}

/** The calendar window that holds an instant. Its edges are searched for, since clocks can skip midnight. */
export function calendarWindowAt(time: number, unit: CalendarUnit, zone: string): Range {
  const margin = 2 * longestMs.year;
  if (time < timestampRange.from - margin || time > timestampRange.to + margin) return { from: time, to: time + 1 };
  const grain = Math.floor(time / calendarGrainMs);
  const label = labelOf(grain * calendarGrainMs, unit, zone);
  const extent = (direction: 1 | -1): number => {
    let [inside, outside] = [0, (longestMs[unit] + (unit === "hour" ? 0 : dayMs)) / calendarGrainMs];
    while (outside - inside > 1) {
      const middle = (inside + outside) >> 1;
      if (labelOf((grain + direction * middle) * calendarGrainMs, unit, zone) === label) inside = middle;
      else outside = middle;
    }
    return inside;
  };
  return { from: (grain - extent(-1)) * calendarGrainMs, to: (grain + extent(1) + 1) * calendarGrainMs };
}
