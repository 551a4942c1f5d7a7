import type { CalendarUnit } from "../../../base/time/calendar.ts";
import { everyZoneWindowsAt } from "../../../base/time/every-zone.ts";
import type { Range, Ranges } from "../../../base/time/ranges.ts";
import { allTime, stretch } from "../../../base/time/ranges.ts";
import { cellAt } from "../../../plan/windows.ts";
import { analysisOf } from "../../analyse.ts";
import type { Step } from "../../step.ts";

/** Whether some of a step's rows come from a group with no window, and so belong to no one time. */
export function coversAllTime(step: Step): boolean {
  const origin = analysisOf(step).timeOrigin(step);
  return "window" in origin ? origin.window.kind === "all" : origin.inputs.some(coversAllTime);
}

/** The cell of a plan's results that holds an instant. See `cellAt`. */
export function outputCellAt(step: Step, time: number): Range {
  const origin = analysisOf(step).timeOrigin(step);
  if ("window" in origin) return cellAt(origin.window, time);
  const [first] = origin.inputs;
  return first ? outputCellAt(first, time) : { from: time, to: time + 1 };
}

/** The units of the calendars that take their zone from each row, among the windows that a step's rows have. */
export function rowCalendarUnitsOf(step: Step): CalendarUnit[] {
  const origin = analysisOf(step).timeOrigin(step);
  if (!("window" in origin)) return origin.inputs.flatMap(rowCalendarUnitsOf);
  return origin.window.kind === "rowCalendar" ? [origin.window.unit] : [];
}

/**
 * The time of the rows for the period that an instant is in. That is the start of its cell, unless each row has a zone of
 * its own. It is then the earliest start in any zone: on 20 January, that of January in Kiribati.
 */
export function periodStartAt(plan: Step, time: number): number {
  const starts = rowCalendarUnitsOf(plan).map((unit) => everyZoneWindowsAt(time, unit).span.from);
  return Math.max(Math.min(outputCellAt(plan, time).from, ...starts), allTime.from);
}

/** Widens ranges of output time so that they cut through none of a plan's windows. */
export function wholeWindows(plan: Step, ranges: Ranges): Ranges {
  return stretch(ranges, ({ from, to }) => ({
    from: outputCellAt(plan, from).from,
    to: outputCellAt(plan, to - 1).to,
  }));
}

/**
 * Widens ranges to the nearest edges of any of a plan's windows. It differs from `wholeWindows` for a union of unlike
 * windows: December in Auckland begins during November in Los Angeles, and must not take all of that November in.
 */
export function toWindowEdges(plan: Step, ranges: Ranges): Ranges {
  return stretch(ranges, ({ from, to }) => ({
    from: nearestEdges(plan, from).from,
    to: nearestEdges(plan, to - 1).to,
  }));
}

function nearestEdges(step: Step, time: number): Range {
  const origin = analysisOf(step).timeOrigin(step);
  if ("window" in origin) return cellAt(origin.window, time);
  const cells = origin.inputs.map((input) => nearestEdges(input, time));
  if (cells.length === 0) return { from: time, to: time + 1 };
  return { from: Math.max(...cells.map(({ from }) => from)), to: Math.min(...cells.map(({ to }) => to)) };
}
