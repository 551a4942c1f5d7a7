import { invalid } from "../errors.ts";
import { limits } from "../limits.ts";

const unitMs = { w: 604_800_000, d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 } as const;

/** Text such as `250ms`, `15m`, `1h30m` or `7d`. */
export type Duration = string;

/** `what` names the setting, for the error. */
export function parseDuration(text: Duration, what: string): number {
  const remedy = 'Write a number and a unit (ms, s, m, h, d or w), such as "250ms", "15m" or "7d".';
  if (typeof text !== "string" || !/^(\d{1,15}(\.\d{1,9})?(ms|[smhdw])){1,6}$/.test(text)) {
    throw invalid(`${what} is ${JSON.stringify(text)}, which is not a duration.`, remedy);
  }
  let ms = 0;
  for (const [, whole, fraction = "", unit] of text.matchAll(/(\d+)(?:\.(\d+))?(ms|[smhdw])/g)) {
    const scaled = BigInt(`${whole}${fraction}`) * BigInt(unitMs[unit as keyof typeof unitMs]);
    const scale = 10n ** BigInt(fraction.length);
    if (scaled % scale !== 0n)
      throw invalid(`${what} is "${text}", which is not a whole number of milliseconds.`, remedy);
    ms += Number(scaled / scale);
  }
  if (ms > limits.durationMsMax) throw invalid(`${what} is "${text}", which is over 100 years.`, "Use a shorter one.");
  return ms;
}

export function parsePositiveDuration(text: Duration, what: string): number {
  const ms = parseDuration(text, what);
  if (ms === 0) throw invalid(`${what} is "${text}".`, "Make it longer than zero.");
  return ms;
}

/** For people: the two largest units. */
export function formatDuration(ms: number): string {
  const parts: string[] = [];
  let rest = Math.round(Math.abs(ms));
  for (const unit of ["d", "h", "m", "s", "ms"] as const) {
    const count = Math.floor(rest / unitMs[unit]);
    rest -= count * unitMs[unit];
    if (count > 0 || parts.length > 0) parts.push(count > 0 ? `${count}${unit}` : "");
  }
  return `${ms < 0 ? "-" : ""}${parts.slice(0, 2).join("") || "0s"}`;
}

/** A `before` of "forever": longer than all time. */
export const foreverMs = 2e15;
