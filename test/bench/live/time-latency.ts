import { figure, report, reportAmount } from "../report.ts";
import { percentile } from "../timing.ts";
import { emptyTopic, withTopics } from "../topics.ts";
import { drive, warmUp, whileFollowing } from "./drive.ts";
import { loads, paidAfterMs } from "./loads.ts";

/** Starts one kind of job in an engine, on new topics, and times its results. */
export function timeLatency(engine, kind, plan) {
  return withTopics(async () => {
    const topics = { ordersTopic: await emptyTopic(), resultsTopic: await emptyTopic() };
    if (kind === "join") topics.paymentsTopic = await emptyTopic();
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
