/**
 * Calendar windows begin and end on a quarter of an hour. Every zone's offset has been a multiple of it since
 * 1980; older offsets are rounded to it.
 */
export const calendarGrainMs = 900_000;

const minuteMs = 60_000;
const dayMs = 24 * 60 * minuteMs;

interface Zone {
  offsetAt(time: number): number;
  /** Its offsets at some midnights in UTC, by the number of the day. */
  readonly atMidnights: Map<number, number>;
}

const zones = new Map<string, Zone>();
const midnightsMax = 128;

/** How far a zone's clocks are ahead of UTC at an instant. The zone is an IANA name, or an offset such as "+05:30". */
export function offsetMs(time: number, zone: string): number {
  return zoneOf(zone).offsetAt(time);
}

/**
 * The offset that a zone has throughout some time of up to two days, or undefined if its clocks may have changed then. It
 * compares the midnights on each side, since no zone has changed its offset and changed it back within two days.
 */
export function steadyOffsetMs(from: number, to: number, name: string): number | undefined {
  const zone = zoneOf(name);
  const offset = offsetAtMidnight(zone, Math.floor(from / dayMs));
  return offset === offsetAtMidnight(zone, Math.ceil(to / dayMs)) ? offset : undefined;
}

function offsetAtMidnight({ offsetAt, atMidnights }: Zone, day: number): number {
  const known = atMidnights.get(day);
  if (known !== undefined) return known;
  if (atMidnights.size >= midnightsMax) atMidnights.clear();
  const offset = offsetAt(day * dayMs);
  atMidnights.set(day, offset);
  return offset;
}

function zoneOf(name: string): Zone {
  const known = zones.get(name);
  if (known) return known;
  const zone = { offsetAt: offsetReader(name), atMidnights: new Map() };
  zones.set(name, zone);
  return zone;
}

/** Luxon has `Intl` write a whole date to find an offset, which is several times slower, and planning asks every zone. */
function offsetReader(timeZone: string): Zone["offsetAt"] {
  if (/^[+-]/.test(timeZone)) {
    const offset = offsetIn(timeZone);
    return () => offset;
  }
  const format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset", second: "numeric" });
  return (time) => offsetIn(format.format(time));
}

/** The offset in text such as "GMT-03:30", to the nearest grain. Plain "GMT" is zero. */
function offsetIn(text: string): number {
  const [, sign = "+", hours = "0", minutes = "0"] = /([+\-\u2212])(\d\d):?(\d\d)?/.exec(text) ?? [];
  const size = (Number(hours) * 60 + Number(minutes)) * minuteMs;
  return Math.round((sign === "+" ? size : -size) / calendarGrainMs) * calendarGrainMs;
}
