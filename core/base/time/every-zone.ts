import { type CalendarUnit, calendarWindowAt } from "./calendar.ts";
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

/** By unit and grain. Each answer takes some 500 windows, and planning asks about the same few times over and over. */
const recent = new Map<string, EveryZoneWindows>();
const recentMax = 4096;

/** Planning doesn't know which zones the records have, so it allows for the window that holds an instant in each zone. */
export function everyZoneWindowsAt(time: number, unit: CalendarUnit): EveryZoneWindows {
  const name = `${unit} ${Math.floor(time / calendarGrainMs)}`;
  const known = recent.get(name);
  if (known && known.shared.from <= time && time < known.shared.to) return known;

  const windows = everyZone().map((zone) => calendarWindowAt(time, unit, zone));
  const starts = windows.map(({ from }) => from);
  const ends = windows.map(({ to }) => to);
  const found = {
    shared: { from: Math.max(...starts), to: Math.min(...ends) },
    span: { from: Math.min(...starts), to: Math.max(...ends) },
  };
  if (recent.size >= recentMax) recent.clear();
  recent.set(name, found);
  return found;
}
