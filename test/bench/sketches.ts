import { once } from "node:events";
import { cpSync, rmSync } from "node:fs";
import { text } from "node:stream/consumers";
import { bareDuckDb, forkScript, scratch } from "./bench-project.ts";
import { projectWithHistory } from "./live/history.ts";
import { report } from "./report.ts";
import { comparisons, visits } from "./sketch-jobs.ts";
import { inTurns, millions } from "./timing.ts";
import { start } from "./workload.ts";

const days = 4;

/** The time and peak memory of a re-run with each sketch, against the exact function. Each value comes twice in a day. */
export async function sketches({ scale, runs }) {
  const records = Math.ceil(20e6 * scale);
  const duck = await bareDuckDb();
  const rows = `(SELECT 'user-' || md5((i // 2)::VARCHAR) AS user, i // 2 AS device, exp(hash(i) % 1000000 / 1e5) AS ms,
    make_timestamptz((${start} + i * ${days * 86_400_000} // ${records}) * 1000) AS "at" FROM range(${records}) r(i))`;
  const archived = await projectWithHistory(duck, { streams: [visits] }, visits, rows);
  duck.close();
  for (const [name, { error }] of Object.entries(comparisons)) {
    const sides = ["sketch", "exact"].map((side) => () => measure(archived, name, side));
    const [sketch, exact] = await inTurns(runs, sides, 0);
    checkError(name, sketch[0].results, exact[0].results, error);
    const compare = (title, field, unit) =>
      report(
        `${title} of ${name} over ${millions(records)} records, to the exact function`,
        ["sketch", sketch.map((run) => run[field])],
        ["exact", exact.map((run) => run[field])],
        undefined,
        unit,
      );
    compare("Time", "time", "s");
    compare("Peak memory", "peak", "GiB");
  }
}

async function measure(archived, name, side) {
  const root = scratch();
  cpSync(archived, root, { recursive: true });
  const child = await forkScript("sketches-run.ts", [root, name, side], {
    stdio: ["ignore", "pipe", "inherit", "ipc"],
  });
  const [stdout, [code, signal]] = await Promise.all([text(child.stdout), once(child, "exit")]);
  if (code !== 0) throw new Error(`The measured process ended with ${code ?? signal}.`);
  rmSync(root, { recursive: true });
  return JSON.parse(stdout);
}

function checkError(name, estimates, results, error) {
  const isClose = (result, at) => Math.abs(estimates[at] - result) <= error * result;
  if (results.length === 0 || !results.every(isClose)) throw new Error(`${name} gave ${estimates}, for ${results}.`);
}
