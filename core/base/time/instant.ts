import { invalid } from "../errors.ts";
import { parseDuration } from "./duration.ts";
import { allTime, type Range } from "./ranges.ts";

/** A `Date`, epoch milliseconds, ISO 8601 text (UTC unless it has an offset), `now`, or `now-2h`. */
export type Instant = Date | number | string;

export interface Bounds {
  readonly from?: Instant | undefined;
  readonly to?: Instant | undefined;
}

/** The years 1 to 9999: what a timestamp can hold, and ISO 8601 can write with four digits. */
export const timestampRange: Range = { from: -62_135_596_800_000, to: 253_402_300_800_000 };

const iso = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)? ?(Z|[+-]\d\d(?::?\d\d)?)?)?$/i;

/** Epoch milliseconds for ISO 8601 text. Undefined for anything else, including a day that the calendar lacks. */
export function parseIso(text: string): number | undefined {
  const [, day, clock = "00:00", seconds = "00", fraction = "", zone = "Z"] = iso.exec(text) ?? [];
  const local = `${day}T${clock}:${seconds}.${fraction.padEnd(3, "0").slice(0, 3)}Z`;
  const ms = Date.parse(local);
  if (Number.isNaN(ms) || new Date(ms).toISOString() !== local) return undefined;
  const hours = Number(zone.slice(1, 3));
  const minutes = zone.length > 3 ? Number(zone.slice(-2)) : 0;
  if (hours > 23 || minutes > 59) return undefined;
  return ms - (zone.startsWith("-") ? -1 : 1) * (hours * 60 + minutes) * 60_000;
}

export function parseInstant(instant: Instant, now: number, what: string): number {
  const given = instant instanceof Date ? instant.getTime() : instant;
  const ms = typeof given === "string" ? parseText(given.trim(), now, what) : given;
  if (typeof ms === "number" && ms >= timestampRange.from && ms <= timestampRange.to) return Math.floor(ms);
  throw invalid(
    `${what} is ${JSON.stringify(String(instant))}, which is not a time.`,
    'Write it as ISO 8601, such as "2013-02-08T22:00:00Z", or as "now" or "now-2h".',
  );
}

function parseText(text: string, now: number, what: string): number | undefined {
  const relative = /^now(?:([+-])(.+))?$/.exec(text);
  if (!relative) return parseIso(text);
  const [, sign, duration = "0s"] = relative;
  return now + (sign === "-" ? -1 : 1) * parseDuration(duration, `The offset in ${what}`);
}

export function parseBounds({ from, to }: Bounds, now: number): Range {
  const range = {
    from: from === undefined ? allTime.from : parseInstant(from, now, '"from"'),
    to: to === undefined ? allTime.to : parseInstant(to, now, '"to"'),
  };
  if (range.from < range.to) return range;
  throw invalid(
    `The range from ${formatInstant(range.from)} to ${formatInstant(range.to)} is empty.`,
    'Give a "to" that is later than "from"; a range includes its start and not its end.',
  );
}

/** An open end prints as the first or last instant that a timestamp can hold. */
export function formatInstant(ms: number): string {
  return new Date(Math.min(Math.max(ms, timestampRange.from), timestampRange.to - 1)).toISOString();
}

export function formatRange(range: Range): { from: string; to: string } {
  return { from: formatInstant(range.from), to: formatInstant(range.to) };
}

/** Reports are plain JSON. A time is ISO 8601, and an offset is text. Ranges are half-open. */
export interface TimeRange {
  readonly from: string;
  readonly to: string;
}
