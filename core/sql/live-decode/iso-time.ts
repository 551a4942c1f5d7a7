import { colon, isDigit, minus, plus, point, space, upperT, upperZ, zero } from "./ascii.ts";
import { doubt } from "./verdict.ts";

// `parseIso` reads much the same spellings, but it goes through Date twice, which costs more than a whole message may.

// These say where each part of "2026-01-31T23:59:59.999" begins.
const centuryPlace = 0;
const yearPlace = 2;
const monthPlace = 5;
const dayPlace = 8;
const hourPlace = 11;
const minutePlace = 14;
const secondPlace = 17;
const fractionPlace = 20;

/** What `pairAt` gives for anything but two digits. It is too large for any part of a time. */
const notDigits = 100;
const fractionDigitsMax = 9;
const secondMs = 1000;
const minuteMs = 60_000;
const dayMs = 86_400_000;

/** The days of a common year before each month, and then before the next year. */
const daysBeforeMonth = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
const february = 2;
const epochYearDays = daysBeforeYear(1970);

/**
 * ISO 8601 text in milliseconds since 1970, with any finer digits dropped. It is a day, perhaps with a time to the minute or
 * finer. NaN for text of another shape.
 */
export function isoMillis(text: DataView, start: number, end: number, zone: string | undefined): number {
  const dayEnd = start + hourPlace - 1;
  if (end < dayEnd) return Number.NaN;
  const day = dayAt(text, start) * dayMs;
  if (Number.isNaN(day)) return day;
  if (end === dayEnd) return day - localOffset(zone);

  const minuteEnd = start + secondPlace - 1;
  if (end < minuteEnd) return Number.NaN;
  const minute = day + minuteAt(text, start) * minuteMs;
  if (end === minuteEnd) return minute - localOffset(zone);
  if (end === minuteEnd + 1 && text.getUint8(minuteEnd) === upperZ) return minute;

  let at = start + fractionPlace - 1;
  if (end < at || text.getUint8(minuteEnd) !== colon) return Number.NaN;
  const second = pairAt(text, start + secondPlace);
  if (second > 59) return Number.NaN;
  let ms = second * secondMs;
  if (at < end && text.getUint8(at) === point) {
    const first = ++at;
    for (let worth = secondMs / 10; at < end && isDigit(text.getUint8(at)); at++, worth = (worth / 10) | 0)
      ms += (text.getUint8(at) - zero) * worth;
    if (at === first || at - first > fractionDigitsMax) return Number.NaN;
  }
  if (at === end) return minute + ms - localOffset(zone);
  return minute + ms - (at + 1 === end && text.getUint8(at) === upperZ ? 0 : offsetAt(text, at, end));
}

/** Node.js and DuckDB each have their own copy of the zones' rules, and the two may differ. */
function localOffset(zone: string | undefined): number {
  return zone === undefined || zone === "UTC" ? 0 : doubt();
}

function pairAt(text: DataView, at: number): number {
  const tens = text.getUint8(at);
  const ones = text.getUint8(at + 1);
  return isDigit(tens) && isDigit(ones) ? (tens - zero) * 10 + (ones - zero) : notDigits;
}

/** The last day that was worked out, and its text as three numbers. The next record nearly always has the same. */
const lastDay = { year: 0, month: 0, day: 0, days: Number.NaN };

/** Days since 1970. */
function dayAt(text: DataView, start: number): number {
  const year = text.getInt32(start + centuryPlace);
  const month = text.getInt32(start + monthPlace - 1);
  const day = text.getInt16(start + dayPlace);
  if (year !== lastDay.year || month !== lastDay.month || day !== lastDay.day)
    Object.assign(lastDay, { year, month, day, days: parseDay(text, start) });
  return lastDay.days;
}

function parseDay(text: DataView, start: number): number {
  const century = pairAt(text, start + centuryPlace);
  const year = pairAt(text, start + yearPlace);
  const month = pairAt(text, start + monthPlace);
  const day = pairAt(text, start + dayPlace);
  const hasDashes = text.getUint8(start + monthPlace - 1) === minus && text.getUint8(start + dayPlace - 1) === minus;
  const hasNumbers = century !== notDigits && year !== notDigits && month >= 1 && month <= 12 && day >= 1 && day <= 31;
  return hasDashes && hasNumbers ? daysSinceEpoch(century * 100 + year, month, day) : Number.NaN;
}

/** Minutes since midnight. */
function minuteAt(text: DataView, start: number): number {
  const separator = text.getUint8(start + hourPlace - 1);
  if ((separator !== upperT && separator !== space) || text.getUint8(start + minutePlace - 1) !== colon)
    return Number.NaN;
  return minutesOf(pairAt(text, start + hourPlace), pairAt(text, start + minutePlace));
}

function minutesOf(hours: number, minutes: number): number {
  return hours < 24 && minutes < 60 ? hours * 60 + minutes : Number.NaN;
}

/** How far ahead of UTC the end of the text says it is. */
function offsetAt(text: DataView, at: number, end: number): number {
  const sign = text.getUint8(at);
  const length = end - at;
  const hasMinutes = length === "+0000".length || (length === "+00:00".length && text.getUint8(at + 3) === colon);
  if ((sign !== plus && sign !== minus) || !(hasMinutes || length === "+00".length)) return Number.NaN;
  const size = minutesOf(pairAt(text, at + 1), hasMinutes ? pairAt(text, end - 2) : 0) * minuteMs;
  return sign === minus ? -size : size;
}

function daysSinceEpoch(year: number, month: number, dayOfMonth: number): number {
  const dayOfYear = daysBefore(year, month) + dayOfMonth - 1;
  if (dayOfYear >= daysBefore(year, month + 1)) doubt();
  return daysBeforeYear(year) - epochYearDays + dayOfYear;
}

/** The days of a year that come before one of its months. */
function daysBefore(year: number, month: number): number {
  const isLeap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  return (daysBeforeMonth[month - 1] as number) + (isLeap && month > february ? 1 : 0);
}

/** Counts from the year 1, by the Gregorian calendar's rule for leap years. */
function daysBeforeYear(year: number): number {
  const years = year - 1;
  return years * 365 + Math.floor(years / 4) - Math.floor(years / 100) + Math.floor(years / 400);
}
