import { once } from "node:events";
import { text } from "node:stream/consumers";
import { kafka } from "../../app/index.ts";
import { kafkaBrokers } from "../services.ts";
import { archivedWorkload } from "./archived-workload.ts";
import { bareDuckDb, benchProject, forkScript, scratch } from "./bench-project.ts";
import { startLiveRunner } from "./live-catch-up/live-runner.ts";
import { report, reportAmount } from "./report.ts";
import { inTurns, millions } from "./timing.ts";
import { workloadTopics } from "./topics.ts";
import { expectedOf, workload } from "./workload.ts";

export const memoryWork = {
  "memory-rerun": { work: "a re-run", fullSize: 50e6, peakOf: rerunPeak },
  "memory-once": { work: "run --once catching up", fullSize: 20e6, peakOf: oncePeak },
  "memory-live": { work: "a live run catching up", fullSize: 20e6, peakOf: livePeak },
};

/** The peak resident memory of a new process that runs both jobs in 1 GiB of `memory`, against a tenth of the input. */
export async function memory({ scale, runs, only = Object.keys(memoryWork) }) {
  for (const { work, fullSize, peakOf } of only.map((name) => memoryWork[name])) {
    const duck = await bareDuckDb();
    const sizes = [fullSize, fullSize / 10].map((records) => Math.ceil(records * scale));
    const sides = [];
    for (const records of sizes) {
      const expected = await expectedOf(duck, records);
      const check = (continuum, job) => duck.check(continuum, job, expected[job.name]);
      sides.push(() => peakOf(duck, records, check));
    }
    const [large, small] = await inTurns(runs, sides, 0);
    const title = `S4. Peak memory of ${work}`;
    report(`${title}, by orders`, [millions(sizes[0]), large], [millions(sizes[1]), small], 1.5, "GiB");
    reportAmount(`${title}, at ${millions(sizes[0])} orders`, Math.max(...large), " GiB", 1.5);
    duck.close();
  }
}

async function rerunPeak(_duck, records, check) {
  return scriptPeak(await archivedWorkload(records), undefined, check);
}

async function oncePeak(duck, records, check) {
  return scriptPeak(scratch(), await workloadTopics(duck, records), check);
}

async function livePeak(duck, records, check) {
  const topics = await workloadTopics(duck, records);
  const runner = await startLiveRunner();
  await runner.time({ topics }, check);
  const peak = await runner.peakGiB();
  await runner.stop();
  return peak;
}

async function scriptPeak(root, topics, check) {
  const stdio = ["ignore", "pipe", "inherit", "ipc"];
  const child = await forkScript("memory-run.ts", [JSON.stringify({ root, topics })], { stdio });
  const [stdout, [code, signal]] = await Promise.all([text(child.stdout), once(child, "exit")]);
  if (code !== 0) throw new Error(`The measured process ended with ${code ?? signal}.`);
  const { rollup, reconcile } = workload(topics);
  const jobs = [rollup, reconcile];
  const { continuum, remove } = await benchProject(
    { jobs, ...(topics && { log: kafka({ brokers: kafkaBrokers }) }) },
    root,
  );
  for (const job of jobs) await check(continuum, job);
  await (topics ? remove() : continuum.close());
  return Number(stdout);
}
