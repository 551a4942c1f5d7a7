import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { percentile } from "../bench/timing.ts";
import { Billing } from "./billing.ts";

const tenMinutesMs = 600_000;
const sampleMs = 1000;

/**
 * For memory and handles: how far the line that best fits the last 20 minutes may rise, as a share of their mean. That is
 * under two handles, and about 55 bytes for each of 240,000 records, which is less than one's message.
 */
const trendMax = 0.05;

/**
 * The catalog and the changelog fill and are compacted by turns, so a line would depend on where in a cycle it ends. This
 * bounds how far their peaks may rise from the second ten minutes to the last. One compaction adds about 7% to the entries,
 * and anything that grew with the history would add 50%.
 */
const peakRiseMax = 0.1;

// Linux only. The first ten minutes are left out: replaced objects are listed until their ten minutes of grace are over.
test("memory, file handles, the catalog and the changelog are flat over the last 20 of 30 minutes", async () => {
  const billing = await Billing.start({ every: "2s", segmentAge: "20s", perTick: 20 });
  const run = billing.prepare().go();
  await billing.progresses();
  const path = join(billing.directory, "catalog.sqlite");
  const catalog = new DatabaseSync(path, { readOnly: true });
  onTestFinished(() => void catalog.close());
  const total = (what, where) => catalog.prepare(`SELECT total(${what}) AS n FROM entries WHERE ${where}`).get().n;
  const inChangelog = `collection LIKE '"changelog/%' AND body IS NOT NULL`;
  const steady = {
    "memory, MiB": () => /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${run.pid}/status`, "utf8"))[1] / 1024,
    "file handles": () => readdirSync(`/proc/${run.pid}/fd`).length,
  };
  const cyclic = {
    "catalog entries": () => total("1", "true"),
    "catalog entries, KiB": () => total("length(body)", "true") / 1024,
    "catalog files, KiB": () => (statSync(path).size + statSync(`${path}-wal`).size) / 1024,
    "changelog entries": () => total("1", inChangelog),
    "changelog, KiB": () => total("length(body)", inChangelog) / 1024,
  };

  const tens = [];
  while (tens.length < 3) tens.push(await sampleForTenMinutes({ ...steady, ...cyclic }));
  const [, second, last] = tens;
  const levels = (name, share) => tens.map((ten) => Math.round(percentile(ten[name], share)));
  const peak = (samples) => percentile(samples, 0.9);
  const findings = [
    ...Object.keys(steady).map((name) => {
      return { name, tens: levels(name, 0.5), rise: trendOf([...second[name], ...last[name]]), max: trendMax };
    }),
    ...Object.keys(cyclic).map((name) => {
      return { name, tens: levels(name, 0.9), rise: peak(last[name]) / peak(second[name]) - 1, max: peakRiseMax };
    }),
  ];
  console.log(`${billing.sent} records. The median or the peak of each ten minutes:`, findings);
  await billing.check();
  await run.kill();
  for (const { name, rise, max } of findings) expect.soft(rise, name).toBeLessThan(max);
});

async function sampleForTenMinutes(gauges) {
  const samples = Object.fromEntries(Object.keys(gauges).map((name) => [name, []]));
  for (const end = Date.now() + tenMinutesMs; Date.now() < end; await setTimeout(sampleMs))
    for (const [name, gauge] of Object.entries(gauges)) samples[name].push(gauge());
  return samples;
}

/** How far the least-squares line through evenly spaced samples rises from the first to the last, as a share of their mean. */
function trendOf(samples) {
  const sum = (term) => samples.reduce((all, sample, at) => all + term(sample, at / (samples.length - 1) - 0.5), 0);
  const rise = sum((sample, place) => sample * place) / sum((_, place) => place * place);
  return rise / (sum((sample) => sample) / samples.length);
}
