import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { median } from "../bench/timing.ts";
import { Billing } from "./billing.ts";

const [minutes, sampleMs] = [30, 5000];

// Linux only. The first third is left out: replaced objects are listed until their ten minutes of grace are over.
test(`memory, file handles and the catalog stay flat for ${minutes} minutes`, async () => {
  const billing = await Billing.start({ every: "2s", segmentAge: "20s", perTick: 20 });
  const run = billing.prepare().go();
  await billing.progresses();
  const catalog = new DatabaseSync(join(billing.root, ".continuum", "catalog.sqlite"), { readOnly: true });
  onTestFinished(() => void catalog.close());
  const gauges = {
    "memory, MiB": () => /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${run.pid}/status`, "utf8"))[1] / 1024,
    "file handles": () => readdirSync(`/proc/${run.pid}/fd`).length,
    "catalog entries": () => catalog.prepare("SELECT count(*) AS n FROM entries").get().n,
    "catalog, KiB": () => catalog.prepare("SELECT total(length(body)) / 1024 AS n FROM entries").get().n,
  };
  const thirds = [[], [], []];
  for (const samples of thirds) {
    for (const end = Date.now() + minutes * 20_000; Date.now() < end; await setTimeout(sampleMs))
      samples.push(Object.values(gauges).map((gauge) => gauge()));
  }
  const medians = Object.keys(gauges).map((name, at) => [
    name,
    thirds.map((samples) => Math.round(median(samples.map((sample) => sample[at])))),
  ]);
  console.log(`${billing.sent} records. The median of each third:`, Object.fromEntries(medians));
  await billing.check();
  await run.kill();
  for (const [name, [, second, last]] of medians) expect.soft(last / second, name).toBeLessThan(1.15);
});
