// What `npm run console` runs: February's flights as if live, with an outage, under the console.
import { mkdirSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { open } from "continuum-pipeline";
import { recordsOf } from "./feeds.ts";
import { replayConfig } from "./replay-config.ts";

const text = (value: string) => ({ type: "string", default: value }) as const;
const { values } = parseArgs({ options: { port: text("4100"), speed: text("1") } });
const root = fileURLToPath(new URL("../../.continuum/replay", import.meta.url));
rmSync(root, { recursive: true, force: true });
mkdirSync(root, { recursive: true });

const speed = Number(values.speed);
let backlogMs = 0;
const continuum = await open(
  replayConfig(() => backlogMs),
  { root },
);
const feeds = (["scheduled", "departures"] as const).map((name) => ({ name, records: recordsOf(name) }));
const hour = 3_600_000;
let now = Date.parse("2013-02-01T00:00:00Z");

/** Sends what became known up to a day of February, some hours at a time. */
async function sendUntil(day: number, hours: number): Promise<void> {
  for (const end = Date.UTC(2013, 1, day); now < end; await sleep(500 / speed)) {
    now = Math.min(now + hours * hour, end);
    for (const { name, records } of feeds) {
      const later = records.findIndex(({ knownAt }) => knownAt >= now);
      const due = records.splice(0, later < 0 ? records.length : later);
      await continuum.append(
        name,
        due.map(({ row }) => row),
      );
    }
  }
}

console.log("Loading the first five days.");
await sendUntil(6, 24 * 5);
await continuum.run({ once: true });
const { url } = await continuum.serve({ port: Number(values.port) });
console.log(
  `The console is at ${url}/. Ctrl-C ends it.\n\nFlights arrive, four hours a second. The blizzard comes on the 8th.`,
);

const outage = new AbortController();
const first = continuum.run({ signal: outage.signal });
await sendUntil(10, 2);
outage.abort();
await first;
console.log("The run has stopped. Twelve days of flights pile up in the log.");
await sendUntil(22, 24);

console.log("It is back. The newest results come first, and the backlog fills in behind them.");
backlogMs = 2500 / speed;
const second = continuum.run();
await sendUntil(29, 1);
console.log("February is over. The console stays up.");
await second;
