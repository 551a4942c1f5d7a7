import { continuumEngine, kafkajsEngine } from "./engines.ts";
import { latencyPlan } from "./plan.ts";
import { compareP99s, reportLatency, timeLatency } from "./time-latency.ts";

/** The aggregate's latency at a low rate, against a transactional consumer that is written by hand. */
export async function byHand(options) {
  const plan = latencyPlan(options, 2000);
  const title = `L3. Latency of aggregate at ${plan.rate} records a second`;
  const side = async (engine) => reportLatency(title, engine.name, await timeLatency(engine, "aggregate", plan));
  const ours = await side(continuumEngine);
  if (options.peers) compareP99s(title, ours, await side(kafkajsEngine), 2);
}
