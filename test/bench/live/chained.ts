import { continuumEngine } from "./engines.ts";
import { latencyRate } from "./latency.ts";
import { latencyPlan } from "./plan.ts";
import { compareP99s, reportLatency, timeLatency } from "./time-latency.ts";

/** The latency of the live aggregate behind a table lookup and another job, against its latency alone. */
export async function chained(options) {
  const plan = latencyPlan(options, latencyRate);
  const title = `Latency through a lookup and two jobs at ${plan.rate} records a second`;
  const side = async (name, kind) => reportLatency(title, name, await timeLatency(continuumEngine, kind, plan));
  const alone = await side("one aggregate", "aggregate");
  compareP99s(title, await side("the chain", "chain"), alone, 1.5);
}
