import { type CalendarUnit, calendarWindowAt, isOpenEnd, windowMsMax } from "./calendar.ts";
import type { Range } from "./ranges.ts";
import { everyZone } from "./zone-names.ts";
import { calendarGrainMs } from "./zone-offsets.ts";

/** How the calendar windows of all zones lie around one instant. */
export interface EveryZoneWindows {
  /** The time that they all have in common. No zone's window starts within it. */
  readonly shared: Range;
  /** From the earliest of their starts to the latest of their ends. */
  readonly span: Range;
}

/** No clock has been a whole day from UTC. */
const offsetMsMax = 24 * 3_600_000;

/** Planning doesn't know which zones the records have, so it allows for the window that holds an instant in each zone. */
export function everyZoneWindowsAt(time: number, unit: CalendarUnit): EveryZoneWindows {
  const inUtc = calendarWindowAt(time, unit, "UTC");
  if (isOpenEnd(inUtc.from - offsetMsMax) || isOpenEnd(inUtc.to + offsetMsMax)) {
    const instant = { from: time, to: time + 1 };
    return { shared: instant, span: instant };
  }
  if (unit === "hour") {
    // An hour starts at every grain in some fixed offset, and no zone has a longer one.
    const from = Math.floor(time / calendarGrainMs) * calendarGrainMs;
    const to = from + calendarGrainMs;
    return { shared: { from, to }, span: { from: to - windowMsMax.hour, to: from + windowMsMax.hour } };
  }

  const all = windowsOverlapping(inUtc, unit);
  const holds = (_: number, at: number): boolean =>
    (all.starts[at] as number) <= time && time < (all.ends[at] as number);
  const starts = all.starts.filter(holds);
  const ends = all.ends.filter(holds);
  return {
    shared: { from: Math.max(...starts), to: Math.min(...ends) },
    span: { from: Math.min(...starts), to: Math.max(...ends) },
  };
}

/** The edges of some windows. Two lists of numbers take far less memory than an object for each. */
interface Edges {
  readonly starts: readonly number[];
  readonly ends: readonly number[];
}

/** By unit and period. Each takes some milliseconds to find, and about 4 kB to keep. */
const recent = new Map<string, Edges>();
const recentMax = 2048;

/** Each window of any zone that overlaps a period of UTC, once. */
function windowsOverlapping(period: Range, unit: CalendarUnit): Edges {
  const name = `${unit} ${period.from}`;
  const known = recent.get(name);
  if (known) return known;

  const distinct = new Map<string, Range>();
  for (const zone of everyZone()) {
    let next = period.from;
    while (next < period.to) {
      const window = calendarWindowAt(next, unit, zone);
      distinct.set(`${window.from} ${window.to}`, window);
      next = window.to;
    }
  }
  const windows = [...distinct.values()];
  const edges = { starts: windows.map(({ from }) => from), ends: windows.map(({ to }) => to) };
  if (recent.size >= recentMax) recent.clear();
  recent.set(name, edges);
  return edges;
}
