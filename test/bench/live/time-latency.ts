import { figure, report, reportAmount } from "../report.ts";
import { percentile } from "../timing.ts";
import { emptyTopic, withTopics } from "../topics.ts";
import { customers } from "../workload.ts";
import { drive, warmUp, whileFollowing } from "./drive.ts";
import { keyedBy, loads, paidAfterMs, tiers } from "./loads.ts";
import { connectProducer } from "./producer.ts";

/** Starts one kind of job in an engine, on new topics, and times its results. */
export function timeLatency(engine, kind, plan) {
  return withTopics(async () => {
    const topics = { ordersTopic: await emptyTopic(), resultsTopic: await emptyTopic() };
    if (kind === "join") topics.paymentsTopic = await emptyTopic();
    if (kind === "chain") topics.customersTopic = await customersTopic();
    const running = await engine.start(kind, topics);
    const load = loads[kind](topics, plan.rate);
    const work = async () => {
      // The join has nothing to time until its first payments.
      await warmUp(running, load, Math.max(plan.warmMs, kind === "join" ? paidAfterMs : 0));
      return drive(running, load, plan);
    };
    const timed = await whileFollowing(topics.resultsTopic, (row) => load.ledger.see(row), work);
    await running.stop();
    return timed;
  });
}

/** A topic that has a version of every customer from an hour ago. */
async function customersTopic() {
  const topic = await emptyTopic();
  const producer = await connectProducer();
  const at = new Date(Date.now() - 3_600_000).toISOString();
  const perSend = 5000;
  for (let from = 0; from < customers; from += perSend) {
    const versions = Array.from({ length: perSend }, (_, n) => ({ id: from + n, tier: (from + n) % tiers, at }));
    await producer.send([keyedBy("id", topic, versions)]);
  }
  producer.close();
  return topic;
}

/** Prints one side's figures, and gives it as `compareP99s` takes it. */
export function reportLatency(title, name, { stretches, cores, sendDelays }) {
  const delays = stretches.flat();
  reportAmount(`${title}, ${name}, p50`, percentile(delays, 0.5), " ms");
  reportAmount(`${title}, ${name}, p99`, percentile(delays, 0.99), " ms");
  reportAmount(`${title}, ${name}, cores used`, cores.engine, "");
  const sendP99 = figure(percentile(sendDelays, 0.99));
  console.log(`    The harness used ${figure(cores.harness)} cores. Its p99 to reach the broker was ${sendP99} ms.`);
  return [name, stretches.map((stretch) => percentile(stretch, 0.99))];
}

export function compareP99s(title, ours, other, atMost) {
  report(`${title}, p99 to ${other[0]}`, ours, other, atMost, "ms");
}
