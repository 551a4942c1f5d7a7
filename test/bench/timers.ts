import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { effect, job } from "continuum-pipeline";
import { Flow } from "../../core/builder/flow.ts";
import { benchProject, seedArchive } from "./bench-project.ts";
import { report } from "./report.ts";
import config, { readings, silences } from "./timers-config.ts";
import { inTurns, millions, seconds } from "./timing.ts";
import { start } from "./workload.ts";

const perTurn = 500;

/** A reading for each millisecond, from each of some devices in turn. */
async function seeded(jobs, records: number, devices: number) {
  const project = await benchProject({ ...config, jobs });
  const rowsSql = (from, to) =>
    `(SELECT i % ${devices} AS device, make_timestamptz((${start} + i) * 1000) AS "at" FROM range(${from}, ${to}) r(i))`;
  await seedArchive(project.runtime, readings, records, rowsSql);
  await project.continuum.run({ once: true });
  return project;
}

/** From appending a few records to a live run until its effect has their rows, with many timers pending and with few. */
export async function timers({ scale, runs }) {
  const sizes = [1e6, 1e3].map((size) => Math.ceil(size * scale));
  const sides = [];
  for (const pending of sizes) sides.push(await liveWith(pending));
  const measure = async (title: string, devicesOf: (side: number) => number) => {
    const turns = sides.map(({ turn }, side) => turn(devicesOf(side)));
    const [many, few] = await inTurns(10 * runs, turns, 5);
    report(`${title}, by pending timers`, [millions(sizes[0]), many], [millions(sizes[1]), few], 1.5);
  };
  await measure("Live records through process", (side) => sizes[side]);
  // The first has the cost of reading keys that are only on disk too. Here the other timers are merely pending.
  await measure("Live records of the same keys through process", () => sizes[1]);
  for (const { stop } of sides) await stop();
}

async function liveWith(pending: number) {
  let onRow = () => {};
  const heard = job("silences", new Flow(() => silences.spec.declared), { sinks: [effect("hear", {}, () => onRow())] });
  const { continuum, remove } = await seeded([heard], pending, pending);
  const stopped = new AbortController();
  const running = continuum.run({ signal: stopped.signal });
  // The effect is first called for the history, which is no part of a turn.
  await continuum.run({ once: true });
  let sent = pending;
  const turn = (devices: number) => () =>
    seconds(async () => {
      let left = perTurn;
      const allHeard = new Promise((done) => {
        onRow = () => --left === 0 && done(undefined);
      });
      // The multiples of a prime are spread over the whole of the state.
      const rows = Array.from({ length: perTurn }, () => ({ device: (++sent * 7919) % devices, at: start + sent }));
      await continuum.append(readings, rows);
      await Promise.race([allHeard, running]);
    });
  const stop = async () => {
    stopped.abort();
    await running;
    await remove();
  };
  return { turn, stop };
}

/** A re-run of a `process` job in child processes against one in a single process, and of a tenth of its time against all. */
export async function rerunByKey({ scale, runs }) {
  const records = Math.ceil(2e6 * scale);
  const { continuum, remove } = await seeded([silences], records, Math.ceil(records / 100));
  const side = (options) => () =>
    seconds(async () => {
      const { added, changed, removed } = await continuum.rerun(silences, options);
      if (added + changed + removed > 0) throw new Error("The re-run gave other rows than the run.");
    });
  const configFile = fileURLToPath(new URL("timers-config.ts", import.meta.url));
  const tenth = { from: start + Math.floor(0.8 * records), to: start + Math.floor(0.9 * records) };
  const [divided, alone, range] = await inTurns(runs, [{ parallel: { configFile } }, {}, tenth].map(side), 0);
  await remove();
  const title = `A re-run of process over ${millions(records)} records`;
  report(`${title}, by processes`, [`up to ${availableParallelism()}`, divided], ["one", alone]);
  report(`${title}, a tenth of their time to all`, ["a tenth", range], ["all", alone]);
}
