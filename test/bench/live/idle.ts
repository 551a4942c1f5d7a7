import { setTimeout } from "node:timers/promises";
import { kafka, open } from "../../../app/index.ts";
import { kafkaBrokers } from "../../services.ts";
import { scratch } from "../bench-project.ts";
import { reportAmount } from "../report.ts";
import { cpuSeconds, until } from "../timing.ts";
import { emptyTopic, withTopics } from "../topics.ts";
import { workload } from "../workload.ts";
import { coresDuring } from "./cores.ts";
import { scaledCount, scaledMs } from "./plan.ts";
import { connectProducer } from "./producer.ts";
import { startTicks } from "./ticks.ts";

export const idleRuns = { "idle-jobs": idleJobs, "idle-1000": idleStreams };

/** The processor time that a run takes while no record arrives. */
export async function idle({ scale, only = Object.keys(idleRuns) }) {
  for (const name of only) await withTopics(() => idleRuns[name](scale));
}

/** With `laterMs`, it also reports the time that follows, which no longer has the last collection of start-up's garbage. */
async function reportIdle(title, running, scale, laterMs = 0) {
  // V8 collects the garbage of starting up once a process has been quiet for several seconds.
  await setTimeout(scaledMs(15_000, scale));
  const report = async (label, ms) => {
    const { engine } = await coresDuring(running, () => setTimeout(scaledMs(ms, scale)));
    reportAmount(label, 100 * engine, "% of a core", 2);
  };
  await report(title, 15_000);
  if (laterMs > 0) await report(`${title}, in the ${laterMs / 1000} seconds after that`, laterMs);
}

/** Rollup and Reconcile, in this process. */
async function idleJobs(scale) {
  const { orders, rollup, reconcile } = workload({
    ordersTopic: await emptyTopic(),
    paymentsTopic: await emptyTopic(),
  });
  const config = { jobs: [rollup, reconcile], log: kafka({ brokers: kafkaBrokers }) };
  const continuum = await open(config, { root: scratch() });
  await continuum.append(orders, [{ id: 1, customer: 1, region: 1, cents: 1, at: new Date() }]);
  const running = continuum.run();
  await reportIdle("An idle run on Kafka", { cpuSeconds }, scale);
  await continuum.close();
  await running;
}

/** Each stream reads a record before the quiet, and must read another after it. */
async function idleStreams(scale) {
  const streams = scaledCount(1000, scale);
  const { running, writes } = await startTicks(streams);
  const producer = await connectProducer();
  const readTick = async (price) => {
    await producer.send(writes([price]));
    await until(
      async () => (await running.accepted()) === price * streams,
      () => "Some streams never read their records.",
      { everyMs: 100 },
    );
  };
  await readTick(1);
  await reportIdle(`An idle run of ${streams} streams on Kafka`, running, scale, 120_000);
  await readTick(2);
  producer.close();
  await running.stop();
}
