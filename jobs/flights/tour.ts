// What `npm start` runs: the real command, in a scratch folder, up to the evening of the February 2013 blizzard.
import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { type Feed, feedBetween } from "./feeds.ts";

const fromHere = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const bin = fromHere("../../dist/app/cli/bin.cjs");
const folder = fromHere("../../.continuum/flights");
const [start, midnight, blizzard] = ["2013-02-01T00:00:00Z", "2013-02-08T00:00:00Z", "2013-02-08T22:00:00Z"];
const feeds: readonly Feed[] = ["scheduled", "departures", "weather"];

function heading(text: string): void {
  console.log(`\n== ${text}`);
}

function continuum(command: string): void {
  console.log(`\n$ continuum ${command}`);
  const args = [bin, "--log-level", "warn", ...command.split(" ")];
  const { status } = spawnSync(process.execPath, args, { cwd: folder, stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 1);
}

function ingest(label: string, from: string, to: string): void {
  for (const feed of feeds) {
    writeFileSync(join(folder, `${feed}-${label}.csv`), feedBetween(feed, from, to));
    continuum(`ingest ${feed} ${feed}-${label}.csv`);
  }
}

rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
for (const file of ["continuum.config.ts", "jobs.ts"]) copyFileSync(fromHere(file), join(folder, file));

heading("A week of New York's flights goes through the log into Parquet, and the log is trimmed");
ingest("week", start, midnight);
continuum("run --once");
continuum("archive --trim");

heading("8 February arrives in the log, up to 5 pm in New York, as a blizzard closes the airports");
ingest("today", midnight, blizzard);
continuum(`advance scheduled --to ${blizzard}`);
continuum(`advance departures --to ${blizzard}`);
continuum("run --once");

heading("Which tier holds which range");
continuum("catalog departures");

heading("Hourly delays across both tiers: before midnight from Parquet, after it from the log");
continuum("query delays --from 2013-02-07T22:00Z --to 2013-02-08T02:00Z");

heading("Flights with no departure: pending ones may still leave, and expired ones have missed their three hours");
continuum("joins departed --summary");
continuum("joins departed --side left --state pending --limit 5");
continuum("joins departed --side left --state expired --from 2013-02-08T15:00Z --limit 5");

heading("A re-run of 7 February in New York reads both tiers, and finds that the live results were right");
continuum("rerun departed --from 2013-02-07T05:00Z --to 2013-02-08T05:00Z");
continuum("query departed --from 2013-02-07T05:00Z");

heading("The jobs are in jobs/flights/jobs.ts. To look around:");
const config = relative(".", join(folder, "continuum.config.ts"));
console.log(`\n  node ${relative(".", bin)} --config ${config} status`);
