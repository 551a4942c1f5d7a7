export type Unit = "hour" | "day" | "week" | "month" | "quarter" | "year";

const quarterHour = 900_000;
const day = 96 * quarterHour;
const formats = new Map<string, Intl.DateTimeFormat>();

/** What the zone's clocks and calendars show, as if it were a time in UTC. */
export function wallClock(time: number, timeZone: string): Date {
  const fields = { year: "numeric", month: "numeric", day: "numeric", hour: "numeric", minute: "numeric" } as const;
  const format = formats.get(timeZone) ?? new Intl.DateTimeFormat("en-US", { timeZone, hourCycle: "h23", ...fields });
  formats.set(timeZone, format);
  const parts = format.formatToParts(time);
  const field = (type: string): number => Number(parts.find((part) => part.type === type)?.value);
  return new Date(Date.UTC(field("year"), field("month") - 1, field("day"), field("hour"), field("minute")));
}

function nameOf(time: number, unit: Unit, zone: string): string {
  const wall = wallClock(time, zone);
  const text = wall.toISOString();
  switch (unit) {
    case "hour":
      return `${text.slice(0, 13)} ${wall.getTime() - time}`;
    case "day":
      return text.slice(0, 10);
    case "week":
      return new Date(wall.getTime() - ((wall.getUTCDay() + 6) % 7) * day).toISOString().slice(0, 10);
    case "month":
      return text.slice(0, 7);
    case "quarter":
      return `${text.slice(0, 4)} ${Math.floor(wall.getUTCMonth() / 3)}`;
    case "year":
      return text.slice(0, 4);
  }
}

/** Walks away from an instant, both ways, for as long as the zone's clocks show the same unit. */
export function calendarWindow(time: number, unit: Unit, zone: string): { start: number; end: number } {
  const near = Math.floor(time / quarterHour) * quarterHour;
  const name = nameOf(near, unit, zone);
  const walk = (direction: number): number => {
    let at = near;
    for (const stride of [10 * day, day, 8 * quarterHour, quarterHour]) {
      while (nameOf(at + direction * stride, unit, zone) === name) at += direction * stride;
    }
    return at;
  };
  return { start: walk(-1), end: walk(1) + quarterHour };
}
