import { bareDuckDb } from "./bench-project.ts";
import { startFlink } from "./peers/flink.ts";
import { flinkBothJobs } from "./peers/flink-both-jobs.ts";
import { report } from "./report.ts";
import { timeCatchUp } from "./time-catch-up.ts";
import { inTurns, millions } from "./timing.ts";
import { workloadTopics } from "./topics.ts";
import { expectedOf, workload } from "./workload.ts";

/** `run --once` on orders and payments, archiving both and running Rollup and Reconcile, against a batch job. */
export async function bothJobs({ scale, runs, peers }) {
  const records = Math.ceil(20e6 * scale);
  const duck = await bareDuckDb();
  const topics = await workloadTopics(duck, records);
  const { rollup, reconcile } = workload(topics);
  const jobs = [rollup, reconcile];
  const expected = await expectedOf(duck, records);
  const continuumSide = () =>
    timeCatchUp(jobs, async (continuum) => {
      for (const job of jobs) await duck.check(continuum, job, expected[job.name]);
    });
  const flink = peers && (await startFlink("batch"));
  const flinkSide = flink && (await flinkBothJobs(flink, duck, topics, expected));
  const [ours, theirs] = await inTurns(runs, [continuumSide, flinkSide], 0);
  const title = `B1. run --once on ${millions(records)} orders, both jobs and the archive, to Flink in batch mode`;
  report(title, ["Continuum", ours], ["Flink", theirs], 0.33);
  if (flink) await flink.stop();
  duck.close();
}
