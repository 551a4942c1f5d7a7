import { readFileSync } from "node:fs";

/** Each stream's file, and the column that says when a line of it became known. */
const feeds = {
  scheduled: { file: "scheduled.csv", knownAt: "scheduledAt" },
  departures: { file: "departures.csv", knownAt: "departedAt" },
  "departures-by-schedule": { file: "departures.csv", knownAt: "departedAt" },
  weather: { file: "weather.csv", knownAt: "observedAt" },
} as const;

export type Feed = keyof typeof feeds;
export const feedNames = Object.keys(feeds) as Feed[];

function linesOf(feed: Feed): { header: string; lines: { line: string; knownAt: number }[] } {
  const { file, knownAt } = feeds[feed];
  const text = readFileSync(new URL(`../../data/flights/${file}`, import.meta.url), "utf8");
  const [header = "", ...lines] = text.trim().split(/\r?\n/);
  const column = header.split(",").indexOf(knownAt);
  return { header, lines: lines.map((line) => ({ line, knownAt: Date.parse(line.split(",")[column] ?? "") })) };
}

/** As CSV, what a stream was sent from one ISO 8601 time up to another. */
export function feedBetween(feed: Feed, from: string, to: string): string {
  const { header, lines } = linesOf(feed);
  const sent = lines.filter(({ knownAt }) => knownAt >= Date.parse(from) && knownAt < Date.parse(to));
  return `${[header, ...sent.map(({ line }) => line)].join("\n")}\n`;
}

/** All that a stream was sent, in order, as rows. */
export function recordsOf(feed: Feed): { row: Record<string, string | number>; knownAt: number }[] {
  const { header, lines } = linesOf(feed);
  const names = header.split(",");
  const typed = (text: string): string | number => (/^-?[\d.]+$/.test(text) ? Number(text) : text);
  return lines.map(({ line, knownAt }) => ({
    row: Object.fromEntries(line.split(",").map((text, at) => [names[at], typed(text)])),
    knownAt,
  }));
}
