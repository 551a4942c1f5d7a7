import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { updateStream } from "../core/catalog/update-stream.ts";
import { freshBucket, freshDatabase } from "../services.ts";
import { bareDuckDb, benchProject, forkScript, scratch, seedArchive } from "./bench-project.ts";
import { effort, fleetConfig, orders, rollup } from "./fleet-config.ts";
import { report, reportAmount } from "./report.ts";
import { inTurns, millions, seconds } from "./timing.ts";
import { byHand, ordersSql } from "./workload.ts";

/** A re-run that is bound by a function in plain TypeScript, on two workers of one thread each, and on one. */
export async function fleet({ scale, runs }) {
  const records = Math.ceil(1_000_000 * scale);
  const rowsSql = (from, to) => ordersSql(from, to, 50);
  const duck = await bareDuckDb();
  const expected = await duck.keep(byHand.rollup(rowsSql(0, records)));
  const fleets = [];
  for (const workers of [2, 1]) {
    const place = { url: await freshDatabase(), bucket: await freshBucket() };
    const project = await benchProject(fleetConfig(place));
    await seedArchive(project.runtime, orders, records, rowsSql);
    const { rounds } = effort;
    effort.rounds = 1;
    await project.continuum.run({ once: true });
    effort.rounds = rounds;
    const start = () => forkScript("fleet-run.ts", [JSON.stringify({ ...place, root: scratch() })]);
    const children = await Promise.all(Array.from({ length: workers }, start));
    while ((await project.runtime.fleet.workers()) < workers) await setTimeout(200);
    fleets.push({ ...project, children });
  }
  const sides = fleets.map(({ continuum }) => async () => {
    const time = await seconds(() => continuum.rerun(rollup));
    await duck.check(continuum, rollup, expected);
    return time;
  });
  const [two, one] = await inTurns(runs, sides, 0);
  report(
    `B7. A re-run in plain TypeScript of ${millions(records)} orders, by workers`,
    ["two", two],
    ["one", one],
    0.55,
  );
  for (const { children } of fleets)
    await Promise.all(children.map((child) => child.disconnect() ?? once(child, "exit")));
  reportAmount(
    "Commits to PostgreSQL of a stream with 200 partitions",
    await commitRate(fleets[0].runtime, scale),
    " a second",
  );
  for (const { remove } of fleets) await remove();
  duck.close();
}

/** Commits take turns at the clock row, so one writer's rate is about all that any number can have. */
async function commitRate({ catalog }, scale) {
  const commits = Math.ceil(1000 * scale);
  const partitionsAt = (end) =>
    Object.fromEntries(
      Array.from({ length: 200 }, (_, at) => [
        `1/${at}`,
        { start: 0, end, logStart: 0, stable: end, newest: Date.now() },
      ]),
    );
  const time = await seconds(async () => {
    for (let end = 1e9; end < 1e9 + commits; end++)
      await catalog.commit((draft) => updateStream(draft, "wide", () => ({ partitions: partitionsAt(end) })));
  });
  return commits / time;
}
