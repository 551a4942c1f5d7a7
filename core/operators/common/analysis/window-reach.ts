import { everyZoneWindowsAt } from "../../../base/time/every-zone.ts";
import { overlaps, type Ranges, stretch, union, widen } from "../../../base/time/ranges.ts";
import type { Extents } from "../../../catalog/job/extents.ts";
import { wholeCells } from "../../../plan/windows.ts";
import type { Grouping } from "../step-shapes.ts";

/** The start times of the windows that rows at some input times fall in, or can change. */
export function windowsAffected({ window }: Grouping, input: Ranges, extents: Extents): Ranges {
  if (window.kind === "session") {
    // A record starts a session, removes a start just after it, or lengthens one that reaches it.
    const lengthened = extents.flatMap((extent) =>
      input.map(({ from, to }) => ({
        from: Math.max(extent.from, from - extent.lengthMs + 1),
        to: Math.min(extent.to, to),
      })),
    );
    return union(widen(input, 0, window.gapMs - 1), lengthened);
  }
  if (window.kind === "rowCalendar") {
    return stretch(input, ({ from, to }) => ({
      from: everyZoneWindowsAt(from, window.unit).span.from,
      to: everyZoneWindowsAt(to - 1, window.unit).shared.to,
    }));
  }
  if (window.kind !== "fixed" || window.widthMs <= window.stepMs) return wholeCells(window, input);
  return wholeCells(window, widen(input, window.widthMs - window.stepMs, 0));
}

/** The input times that the windows which start at some output times are made from. */
export function windowInput({ window }: Grouping, output: Ranges, extents: Extents): Ranges {
  if (window.kind === "session") {
    return stretch(output, (range) => {
      const ends = extents
        .filter((extent) => overlaps([extent], [range]))
        .map((extent) => Math.min(extent.to, range.to) + extent.lengthMs);
      return { from: range.from - window.gapMs, to: Math.max(range.to + window.gapMs, ...ends) };
    });
  }
  if (window.kind === "rowCalendar") {
    return stretch(output, ({ from, to }) => ({
      from: everyZoneWindowsAt(from, window.unit).shared.from,
      to: everyZoneWindowsAt(to - 1, window.unit).span.to,
    }));
  }
  const overhang = window.kind === "fixed" ? Math.max(window.widthMs - window.stepMs, 0) : 0;
  return widen(wholeCells(window, output), 0, overhang);
}
