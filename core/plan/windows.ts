import { invalid } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Decimal } from "../base/schema/column.ts";
import { type CalendarUnit, calendarUnits, calendarWindowAt, isZone } from "../base/time/calendar.ts";
import type { CheckedDuration } from "../base/time/checked-duration.ts";
import { type Duration, parsePositiveDuration } from "../base/time/duration.ts";
import { everyZoneWindowsAt } from "../base/time/every-zone.ts";
import { allTime, type Range, type Ranges, stretch } from "../base/time/ranges.ts";
import type { Typed } from "./expressions/expr.ts";
import type { ExprNode } from "./expressions/expr-node.ts";
import type { RowRef } from "./expressions/row-ref.ts";

export type Window =
  | { readonly kind: "fixed"; readonly widthMs: number; readonly stepMs: number }
  | { readonly kind: "calendar"; readonly unit: CalendarUnit; readonly zone: string }
  | { readonly kind: "session"; readonly gapMs: number }
  /** The windows that the rows already have. */
  | { readonly kind: "own" }
  /** No window: one group for all time. */
  | { readonly kind: "all" };

/** Calendar windows in the zone that each row of type `R` gives. */
export interface RowCalendar<R> {
  readonly kind: "rowCalendar";
  readonly unit: CalendarUnit;
  readonly zone: (row: RowRef<R>) => Typed<string | null>;
}

/** A window as a step has it. */
export type StepWindow =
  Window | { readonly kind: "rowCalendar"; readonly unit: CalendarUnit; readonly zone: ExprNode };

/** To TypeScript a decimal is text too. */
type Text<T> = Typed<T> & ([NonNullable<T>] extends [Decimal] ? never : unknown);

/** Windows of one width, back to back, aligned to the Unix epoch. */
export function tumbling<D extends Duration>(width: CheckedDuration<D>): Window {
  const widthMs = parsePositiveDuration(width, "The width of a tumbling window");
  return { kind: "fixed", widthMs, stepMs: widthMs };
}

/** Windows of one width, one starting at every multiple of `step` from the Unix epoch. */
export function hopping<D extends Duration>(width: CheckedDuration<D>, step: CheckedDuration<D>): Window {
  const widthMs = parsePositiveDuration(width, "The width of a hopping window");
  const stepMs = parsePositiveDuration(step, "The step of a hopping window");
  if (widthMs / stepMs <= limits.windowsPerRecordMax) return { kind: "fixed", widthMs, stepMs };
  throw invalid(
    `hopping("${width}", "${step}") puts each record in ${Math.ceil(widthMs / stepMs)} windows.`,
    `Use a longer step; the limit is ${limits.windowsPerRecordMax}.`,
  );
}

/**
 * Hours, days, weeks (from Monday), months, quarters or years, by the clocks of each row's own zone. A row whose zone is
 * unknown or null is a reject.
 */
export function calendar<R, Zone extends string | null = string | null>(
  unit: CalendarUnit,
  options: { readonly zone: (row: RowRef<R>) => Text<Zone> },
): RowCalendar<R>;
/** Hours, days, weeks (from Monday), months, quarters or years, by the clocks of a zone. */
export function calendar(unit: CalendarUnit, options?: { readonly zone?: string }): Window;
export function calendar<R>(
  unit: CalendarUnit,
  { zone = "UTC" }: { readonly zone?: string | RowCalendar<R>["zone"] } = {},
): Window | RowCalendar<R> {
  if (!calendarUnits.includes(unit)) {
    throw invalid(`"${unit}" is not a calendar unit.`, `Use one of ${calendarUnits.join(", ")}.`);
  }
  if (typeof zone === "function") return { kind: "rowCalendar", unit, zone };
  if (isZone(zone)) return { kind: "calendar", unit, zone };
  throw invalid(
    `"${zone}" is not a time zone.`,
    'Use an IANA name, such as "America/New_York", or a function that gives each row\'s, such as (row) => row.zone.',
  );
}

/** Runs of a group's records, each less than `gap` after the one before. A session ends `gap` after its last. */
export function session<D extends Duration>(gap: CheckedDuration<D>): Window {
  return { kind: "session", gapMs: parsePositiveDuration(gap, "The gap of a session window") };
}

/**
 * The cell that holds an instant. Cells divide output time at each point where a window can start, so the cells of
 * `hopping("1h", "10m")` are ten minutes long. A window's row has the time at which its cell begins.
 */
export function cellAt(window: StepWindow, time: number): Range {
  switch (window.kind) {
    case "fixed": {
      const from = Math.floor(time / window.stepMs) * window.stepMs;
      return { from, to: from + window.stepMs };
    }
    case "calendar":
      return calendarWindowAt(time, window.unit, window.zone);
    case "rowCalendar":
      return everyZoneWindowsAt(time, window.unit).shared;
    case "session":
    case "own":
      return { from: time, to: time + 1 };
    case "all":
      return allTime;
  }
}

/** Widens ranges to the edges of cells. */
export function wholeCells(window: StepWindow, ranges: Ranges): Ranges {
  return stretch(ranges, ({ from, to }) => ({ from: cellAt(window, from).from, to: cellAt(window, to - 1).to }));
}

/** The windows that hold an instant. Sessions have none that follow from time alone. */
export function windowsAt(window: Window, time: number): Range[] {
  if (window.kind !== "fixed") return [cellAt(window, time)];
  const { widthMs, stepMs } = window;
  const windows: Range[] = [];
  for (let from = cellAt(window, time).from; from + widthMs > time; from -= stepMs)
    windows.push({ from, to: from + widthMs });
  return windows;
}

/** The most windows that one row can be in. */
export function windowsPerRow(window: StepWindow): number {
  return window.kind === "fixed" ? Math.ceil(window.widthMs / window.stepMs) : 1;
}
