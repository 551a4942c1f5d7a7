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

/** As CSV, what a stream was sent from one ISO 8601 time up to another. */
export function feedBetween(feed: Feed, from: string, to: string): string {
  const { file, knownAt } = feeds[feed];
  const text = readFileSync(new URL(`../../data/flights/${file}`, import.meta.url), "utf8");
  const [header = "", ...lines] = text.trim().split(/\r?\n/);
  const column = header.split(",").indexOf(knownAt);
  const sent = lines.filter((line) => {
    const time = Date.parse(line.split(",")[column] ?? "");
    return time >= Date.parse(from) && time < Date.parse(to);
  });
  return `${[header, ...sent].join("\n")}\n`;
}
