import { doubt } from "./verdict.ts";

// `parseIso` reads much the same spellings, but it goes through Date twice, which costs more than a whole message may.

const day = "[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])";
const hour = "(?:[01][0-9]|2[0-3])";
const sixty = "[0-5][0-9]";
const offset = `(?:Z|[-+]${hour}(?::?${sixty})?)`;
const isoText = new RegExp(`^${day}(?:[T ]${hour}:${sixty}(?:Z?|:${sixty}(?:\\.[0-9]{1,9})?${offset}?))?$`);

/** Where each part of "2026-01-31T23:59:59.999" begins. */
const places = { century: 0, year: 2, month: 5, day: 8, hour: 11, minute: 14, second: 17, fraction: 20 };
const zero = "0".charCodeAt(0);
const secondMs = 1000;
const minuteMs = 60 * secondMs;
const hourMs = 60 * minuteMs;
const dayMs = 24 * hourMs;

/** The days of a common year before each month, and then before the next year. */
const daysBeforeMonth = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
const february = 2;
const epochYearDays = daysBeforeYear(1970);

/** ISO 8601 text in milliseconds since 1970, with any finer digits dropped. Undefined for text of another shape. */
export function isoMillis(text: string, zone: string | undefined): number | undefined {
  if (!isoText.test(text)) return undefined;
  const year = pairAt(text, places.century) * 100 + pairAt(text, places.year);
  let ms = daysSinceEpoch(year, pairAt(text, places.month), pairAt(text, places.day)) * dayMs;
  if (text.length > places.hour) ms += pairAt(text, places.hour) * hourMs + pairAt(text, places.minute) * minuteMs;
  if (text.length > places.second) ms += pairAt(text, places.second) * secondMs;
  if (text[places.fraction - 1] === ".") ms += fractionMillis(text);
  // Node.js and DuckDB each have their own copy of the zones' rules, and the two may differ.
  return ms - (offsetMillis(text) ?? (zone === undefined || zone === "UTC" ? 0 : doubt()));
}

function pairAt(text: string, at: number): number {
  return (text.charCodeAt(at) - zero) * 10 + (text.charCodeAt(at + 1) - zero);
}

function fractionMillis(text: string): number {
  let ms = 0;
  for (let at = places.fraction, worth = secondMs / 10; worth >= 1 && at < text.length; at++, worth /= 10) {
    const digit = text.charCodeAt(at) - zero;
    if (digit < 0 || digit > 9) break;
    ms += digit * worth;
  }
  return ms;
}

/** How far ahead of UTC the text says it is, if it says. */
function offsetMillis(text: string): number | undefined {
  if (text[text.length - 1] === "Z") return 0;
  const sign = Math.max(text.indexOf("+", places.second), text.indexOf("-", places.second));
  if (sign < 0) return undefined;
  const minutes = text.length - sign > "+00".length ? pairAt(text, text.length - "00".length) : 0;
  const size = pairAt(text, sign + 1) * hourMs + minutes * minuteMs;
  return text[sign] === "-" ? -size : size;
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
