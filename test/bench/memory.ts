import { once } from "node:events";
import { text } from "node:stream/consumers";
import { kafka } from "../../app/index.ts";
import { kafkaBrokers } from "../services.ts";
import { archivedWorkload } from "./archived-workload.ts";
import { bareDuckDb, benchProject, forkScript, scratch } from "./bench-project.ts";
import { report, reportAmount } from "./report.ts";
import { inTurns, millions } from "./timing.ts";
import { workloadTopics } from "./topics.ts";
import { expectedOf, workload } from "./workload.ts";

/** The peak resident memory of a process that runs both jobs with `memory: "1GiB"`, against a tenth of the input. */
export async function memory({ scale, runs }) {
  for (const [work, fullSize] of Object.entries({ "a re-run": 50e6, "catching up": 20e6 })) {
    const duck = await bareDuckDb();
    const sizes = [fullSize, fullSize / 10].map((records) => Math.ceil(records * scale));
    const sides = [];
    for (const records of sizes) {
      const topics = work === "catching up" ? await workloadTopics(duck, records) : undefined;
      const expected = await expectedOf(duck, records);
      sides.push(async () => peakOf(duck, topics ? scratch() : await archivedWorkload(records), topics, expected));
    }
    const [large, small] = await inTurns(runs, sides, 0);
    const title = `10. Peak memory of ${work}`;
    report(`${title}, by orders`, [millions(sizes[0]), large], [millions(sizes[1]), small], 1.5, "GiB");
    reportAmount(`${title}, at ${millions(sizes[0])} orders`, Math.max(...large), " GiB", 1.5);
    duck.close();
  }
}

async function peakOf(duck, root, topics, expected) {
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
  for (const job of jobs) await duck.check(continuum, job, expected[job.name]);
  await (topics ? remove() : continuum.close());
  return Number(stdout);
}
