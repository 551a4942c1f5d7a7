import { DateTime, IANAZone } from "luxon";
import { timestampRange } from "./instant.ts";
import type { Range } from "./ranges.ts";
import { calendarGrainMs, offsetMs, steadyOffsetMs } from "./zone-offsets.ts";

export const calendarUnits = ["hour", "day", "week", "month", "quarter", "year"] as const;
export type CalendarUnit = (typeof calendarUnits)[number];

const hourMs = 3_600_000;
const dayMs = 24 * hourMs;
/** No window is longer than this, even where a zone repeated a whole day. */
export const windowMsMax: Readonly<Record<CalendarUnit, number>> = {
  hour: hourMs,
  day: 2 * dayMs,
  week: 8 * dayMs,
  month: 32 * dayMs,
  quarter: 93 * dayMs,
  year: 367 * dayMs,
};
/** Planning may look this far beyond the times that a record can have. */
const marginMs = 2 * 366 * dayMs;

/** Whether a time is so far out that it stands for the open end of a range, and is in no window. */
export function isOpenEnd(time: number): boolean {
  return time < timestampRange.from - marginMs || time > timestampRange.to + marginMs;
}

export function isZone(zone: string): boolean {
  return typeof zone === "string" && IANAZone.create(zone).isValid;
}

/**
 * The calendar window that holds an instant: the stretch around it in which the zone's clocks show the same unit.
 *
 * We search for its edges because windows must tile time, and their starts are in rows' ids. Luxon's `startOf` in a zone
 * gives a day two starts where midnight comes twice, as in Havana each autumn. Temporal gets that right, but its edges
 * don't round to ours on the days when a zone left an offset such as -00:52.
 */
export function calendarWindowAt(time: number, unit: CalendarUnit, zone: string): Range {
  if (isOpenEnd(time)) return { from: time, to: time + 1 };

  const calendar = `${unit} ${zone}`;
  const recent = recentWindows.get(calendar) ?? [];
  const known = recent.find(({ from, to }) => from <= time && time < to);
  if (known) return known;
  const window = steadyWindowAt(time, unit, zone) ?? searchForWindow(time, unit, zone);
  recentWindows.set(calendar, [window, ...recent].slice(0, recentWindowsMax));
  return window;
}

/** The live path asks for the same few windows over and over. */
const recentWindows = new Map<string, readonly Range[]>();
const recentWindowsMax = 16;

/** The quick way, which serves unless the clocks change near an edge: each edge is the one in UTC, less the offset. */
function steadyWindowAt(time: number, unit: CalendarUnit, zone: string): Range | undefined {
  if (zone === "UTC") {
    const start = DateTime.fromMillis(time, { zone: "utc" }).startOf(unit);
    return { from: start.toMillis(), to: start.plus({ [unit]: 1 }).toMillis() };
  }
  const offset = steadyOffsetMs(time - hourMs, time + hourMs, zone);
  if (unit === "hour" && offset === undefined) return undefined;
  const onTheClocks = calendarWindowAt(time + (offset ?? offsetMs(time, zone)), unit, "UTC");
  const offsetAt = (edge: number): number | undefined =>
    unit === "hour" ? offset : steadyOffsetMs(edge - dayMs, edge + dayMs, zone);
  const atStart = offsetAt(onTheClocks.from);
  const atEnd = offsetAt(onTheClocks.to);
  if (atStart === undefined || atEnd === undefined) return undefined;
  return { from: onTheClocks.from - atStart, to: onTheClocks.to - atEnd };
}

/** It takes a third of a millisecond. */
function searchForWindow(time: number, unit: CalendarUnit, zone: string): Range {
  const grain = Math.floor(time / calendarGrainMs);
  const labelAt = (grainsAway: number): string => labelOf((grain + grainsAway) * calendarGrainMs, unit, zone);
  const label = labelAt(0);
  const grainsMax = windowMsMax[unit] / calendarGrainMs;
  const grainsBefore = lastWhere((grains) => labelAt(-grains) === label, grainsMax);
  const grainsAfter = lastWhere((grains) => labelAt(grains) === label, grainsMax);
  return { from: (grain - grainsBefore) * calendarGrainMs, to: (grain + grainsAfter + 1) * calendarGrainMs };
}

/** A binary search for the last whole number that passes a test, given that 0 passes and `limit` fails. */
function lastWhere(passes: (count: number) => boolean, limit: number): number {
  let passing = 0;
  let failing = limit;
  while (failing - passing > 1) {
    const middle = Math.floor((passing + failing) / 2);
    if (passes(middle)) passing = middle;
    else failing = middle;
  }
  return passing;
}

/** Equal for two instants in one window. An hour's includes the offset, so a repeated hour is two windows. */
function labelOf(time: number, unit: CalendarUnit, zone: string): string {
  const offset = offsetMs(time, zone);
  if (unit === "hour") return `${startOf(time + offset, unit)} ${offset}`;
  return String(startOf(latestWallClock(time, offset, zone), unit));
}

/** The start of the unit that a wall clock shows. Both are written as if they were times in UTC. */
function startOf(wallClock: number, unit: CalendarUnit): number {
  return DateTime.fromMillis(wallClock, { zone: "utc" }).startOf(unit).toMillis();
}

/** The latest that the zone's clocks have shown. Some have gone back over midnight, and a day must not begin twice. */
function latestWallClock(time: number, offset: number, zone: string): number {
  let latest = time + offset;
  const setBackMs = offsetMs(time - dayMs, zone) - offset;
  for (let back = setBackMs; back > 0; back -= calendarGrainMs) {
    latest = Math.max(latest, time - back + offsetMs(time - back, zone));
  }
  return latest;
}
