import type { TimeRange } from "../../core/base/time/instant.ts";

export interface Span {
  readonly from: number;
  readonly to: number;
}

const second = 1000;
const minute = 60_000;
const hour = 3_600_000;
const day = 86_400_000;
const steps = [
  ...[1, 10, 100].flatMap((ms) => [ms, 2 * ms, 5 * ms]),
  ...[second, minute].flatMap((unit) => [1, 2, 5, 15, 30].map((times) => times * unit)),
  ...[1, 3, 6, 12].map((times) => times * hour),
  ...[1, 2, 4, 7, 14, 30, 90, 365, 3650, 36_500, 365_000].map((times) => times * day),
];
const earliest = Date.parse("0001-01-01T00:00:00Z");
const latest = Date.parse("9999-12-31T23:59:59.999Z");

export const iso = (ms: number): string => new Date(Math.min(Math.max(ms, earliest), latest)).toISOString();
export const spanOf = ({ from, to }: TimeRange): Span => ({ from: Date.parse(from), to: Date.parse(to) });

/** UTC, without the parts that are zero. */
export function timeText(time: string): string {
  if (Date.parse(time) <= earliest) return "the beginning";
  if (Date.parse(time) >= latest) return "no end";
  return time.replace("T", " ").replace(/(:00)?\.000Z$|Z$/, "");
}

export const rangeText = ({ from, to }: TimeRange): string => `${timeText(from)} to ${timeText(to)}`;

/** What a person typed, as UTC unless it has an offset. NaN if it is not a time. */
export function parseTime(text: string): number {
  const [, date, clock = "00:00", zone = "Z"] =
    /^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]+)(Z|[+-]\d\d:\d\d)?)?$/.exec(text.trim()) ?? [];
  return Date.parse(`${date}T${clock}${zone}`);
}

/** A round length of time, of which a span has at most `count`. */
export function stepOf({ from, to }: Span, count: number): number {
  return steps.find((step) => (to - from) / step <= count) ?? to - from;
}

export function ticksOf(view: Span): { readonly at: number; readonly label: string }[] {
  const step = stepOf(view, 8);
  const [start, end] = step >= day ? [0, 10] : step >= minute ? [5, 16] : step >= second ? [11, 19] : [14, 23];
  const ticks = [];
  for (let at = Math.ceil(view.from / step) * step; at < view.to; at += step)
    ticks.push({ at, label: iso(at).slice(start, end).replace("T", " ") });
  return ticks;
}

export const shareAt = (view: Span, ms: number): number =>
  Math.min(Math.max((ms - view.from) / (view.to - view.from), 0), 1);

/** Where a span is drawn, or undefined if it is out of view. */
export function placeIn(view: Span, { from, to }: Span): { left: string; width: string } | undefined {
  if (to <= view.from || from >= view.to) return undefined;
  return { left: `${100 * shareAt(view, from)}%`, width: `${100 * (shareAt(view, to) - shareAt(view, from))}%` };
}
