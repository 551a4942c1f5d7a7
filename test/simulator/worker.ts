// Plays the seeds that it is given, and prints each outcome as a line of JSON. `launch.ts` starts it.
import { writeSync } from "node:fs";
import { access } from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { DuckDBConnection } from "@duckdb/node-api";
// Loaded now, since a first load in the middle of a seed would take turns that a replay's doesn't.
import "apache-arrow";
import "avsc";
import { withErasing } from "./erasing.ts";
import { withIceberg } from "./iceberg.ts";
import { withLayers } from "./layers.ts";
import { scenarioOf, withExpiry, withFamily } from "./scenario.ts";
import { withSealing } from "./sealing.ts";
import { simulate } from "./simulate.ts";
import { restockDatabases } from "./spare-databases.ts";

// Whether an interrupt comes in time is up to the system's scheduler. The next statement sees the signal anyway.
DuckDBConnection.prototype.interrupt = () => {};
// A tick waits for a turn of the event loop, which would race with native work. This queues behind that work instead.
timers.setImmediate = () => access(".");
syncBuiltinESMExports();

const { seeds, scratch, trace, everyWrite, expiry, layers, sealing, erasing, iceberg, family } = JSON.parse(
  process.argv[2],
);
const play = async (seed, scenario, name = String(seed)) => {
  if (trace) console.error(JSON.stringify({ ...scenario, steps: undefined }));
  await restockDatabases(scratch);
  const outcome = await simulate(scenario, seed, scratch, trace ? console.error : undefined);
  writeSync(1, `${JSON.stringify({ seed, name, ...outcome })}\n`);
  return outcome;
};

for (const { from, to, step } of seeds) {
  for (let seed = from; seed < to; seed += step) {
    const variant =
      (expiry && withExpiry) || (layers && withLayers) || (sealing && withSealing) || (erasing && withErasing);
    const plain = family ? withFamily(scenarioOf(seed), seed, family, sealing) : scenarioOf(seed);
    const varied = variant ? variant(plain, seed) : plain;
    const scenario = iceberg ? withIceberg(varied) : varied;
    if (!everyWrite) {
      await play(seed, scenario);
      continue;
    }
    const withOnly = (upsets) => ({
      ...scenario,
      steps: scenario.steps.map((each, at) => ({ ...each, restarts: true, upsets: at === 0 ? upsets : [] })),
    });
    for (const fault of ["crash before", "crash after"]) {
      for (let [writes, struck] = [0, true]; struck; writes++) {
        const upset = { kind: "write fault", runner: 0, fault, writes };
        struck = (await play(seed, withOnly([upset]), `${seed}, ${fault} write ${writes}`)).counts[fault] > 0;
      }
    }
  }
}
