import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { type Feed, feedBetween, feedNames } from "../../jobs/flights/feeds.ts";
import type { Folder } from "../app/cli/command.ts";

const read = (path: string): string => readFileSync(fileURLToPath(new URL(`../../${path}`, import.meta.url)), "utf8");
const expected = (name: string): string => read(`data/flights/expected/${name}`).replaceAll("\r\n", "\n");

/** The example's own files, with one of its configs. */
export function flightsFiles(config: string): Record<string, string> {
  return { "continuum.config.ts": read(`jobs/flights/${config}`), "jobs.ts": read("jobs/flights/jobs.ts") };
}

/**
 * Replays the month in the three stages of joins.json. `dropArchived` empties the log after the first, so
 * the later stages and the re-runs find the first week in Parquet only.
 */
export async function expectEveryFileToMatch(project: Folder, dropArchived: () => Promise<void>): Promise<void> {
  const sent = new Map<Feed, string>();
  for (const [stage, { scheduledTo, departuresTo, left, right }] of expectedJoinStates().entries()) {
    for (const feed of feedNames) {
      const to = feed === "scheduled" ? scheduledTo : departuresTo;
      if (sent.get(feed) === to) continue;
      project.write("part.csv", feedBetween(feed, sent.get(feed) ?? "2013-01-01T00:00:00Z", to));
      sent.set(feed, to);
      await project.text(`ingest ${feed} part.csv`);
      if (feed === "scheduled" || feed === "departures") await project.text(`advance ${feed} --to ${to}`);
    }
    await project.text("run --once");
    if (stage === 0) await dropArchived();
    expect(await project.json("joins departed --summary")).toMatchObject({ joins: [{ left, right }] });
  }

  const { ranges, holes } = await project.json("catalog departures");
  expect([ranges[0].tier, ranges.at(-1).tier, holes]).toEqual(["archive", "log", []]);

  for (const [job, csv] of Object.entries(expectedRows())) {
    expectRows((await project.json(`query ${job}`)).rows, csv);
    expect(await project.json(`rerun ${job}`)).toMatchObject({ added: 0, changed: 0, removed: 0 });
  }
}

export const expectedJoinStates = () => JSON.parse(expected("joins.json")).joinStates;

/** As CSV, by job. */
export function expectedRows(): Record<string, string> {
  const visibility = Object.entries<{ noReport: number; underOneMile: number }>(
    JSON.parse(expected("joins.json")).lowVisibility,
  ).map(([origin, counts]) => `${origin},${counts.noReport},${counts.underOneMile}`);
  return {
    "hourly-delays": expected("hourly-delays.csv"),
    departed: expected("daily-departed.csv"),
    "low-visibility": ["origin,noReport,underOneMile", ...visibility].join("\n"),
  };
}

/** `rows` are as JSON gives them. */
export function expectRows(rows: readonly Record<string, unknown>[], csv: string): void {
  const [header = "", ...lines] = csv.trimEnd().split("\n");
  const line = (row: Record<string, unknown>) =>
    header.split(",").map((name) => (row[name] === null ? "" : String(row[name])));
  expect(rows.map(line).map(String).sort()).toEqual(lines.sort());
}
