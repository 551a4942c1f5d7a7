// Plays each seed that comes on its standard input, and prints what came of it as lines of JSON. `player.ts` starts it.
import { readSync, writeSync } from "node:fs";
import { access } from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { DuckDBConnection } from "@duckdb/node-api";
// Loaded now, since a first load in the middle of a seed would take turns that a replay's doesn't.
import "apache-arrow";
import "avsc";
import { simulate } from "./simulate.ts";
import { restockDatabases } from "./spare-databases.ts";
import { mixedVariantOf, variedScenarioOf } from "./variants.ts";

// Whether an interrupt comes in time is up to the system's scheduler. The next statement sees the signal anyway.
DuckDBConnection.prototype.interrupt = () => {};
// A tick waits for a turn of the event loop, which would race with native work. This queues behind that work instead.
timers.setImmediate = () => access(".");
syncBuiltinESMExports();
// The engine reads this clock to end a loop's turn and to time a view's queries, which must not depend on the machine's load.
performance.now = () => 0;
// Ctrl-C reaches the whole group of processes, and the seed in hand should still end.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});

const { scratch, trace, everyWrite, mixed, variant } = JSON.parse(process.argv[2]);

const send = (message) => writeSync(1, `${JSON.stringify(message)}\n`);

/** It blocks, since virtual time passes only when the event loop has nothing left to wait for. */
function askForSeed(): number | undefined {
  send({ residentBytes: process.memoryUsage.rss() });
  const line = Buffer.alloc(32);
  const length = readSync(0, line);
  return length > 0 ? Number(line.toString("utf8", 0, length)) : undefined;
}

async function play(seed, scenario, name = String(seed)) {
  if (trace) console.error(JSON.stringify({ ...scenario, steps: undefined }));
  await restockDatabases(scratch);
  const outcome = await simulate(scenario, seed, scratch, trace ? console.error : undefined);
  send({ outcome: { seed, name, ...outcome } });
  return outcome;
}

async function crashAtEveryWrite(seed, scenario) {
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

for (let seed = askForSeed(); seed !== undefined; seed = askForSeed()) {
  const scenario = variedScenarioOf(seed, mixed ? mixedVariantOf(seed) : variant);
  await (everyWrite ? crashAtEveryWrite : play)(seed, scenario);
}
