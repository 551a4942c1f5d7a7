import { bareDuckDb } from "./bench-project.ts";
import { startFlink } from "./peers/flink.ts";
import { flinkCatchUp } from "./peers/flink-catch-up.ts";
import { inFlink } from "./peers/flink-workload.ts";
import { report } from "./report.ts";
import { timeCatchUp } from "./time-catch-up.ts";
import { inTurns, millions } from "./timing.ts";
import { workloadTopics } from "./topics.ts";
import { expectedOf, workload } from "./workload.ts";

/** Catching up on orders and payments, archiving both, and running Rollup and Reconcile together. */
export async function bothJobs({ scale, runs, peers }) {
  const records = Math.ceil(20e6 * scale);
  const duck = await bareDuckDb();
  const { orders, payments, rollup, reconcile } = workload(await workloadTopics(duck, records));
  const jobs = [rollup, reconcile];
  const expected = await expectedOf(duck, records);
  const continuumSide = () =>
    timeCatchUp(jobs, async (continuum) => {
      for (const job of jobs) await duck.check(continuum, job, expected[job.name]);
    });
  const queries = jobs.map(({ name }) => ({
    ...inFlink[name],
    check: (rows) => duck.same(`Flink's ${name}`, rows, expected[name]),
  }));
  const flink = peers && (await startFlink("throughput"));
  const flinkSide =
    flink && (await flinkCatchUp(flink, duck, { streams: [orders, payments], queries, drift: "15min" }));
  const [ours, theirs] = await inTurns(runs, [continuumSide, flinkSide], 0);
  const title = `3. Catching up on ${millions(records)} orders with both jobs, to Flink`;
  report(title, ["Continuum", ours], ["Flink", theirs], 1 / 1.5);
  if (flink) await flink.stop();
  duck.close();
}
