import { sleepUntil, until } from "../timing.ts";
import { coresDuring } from "./cores.ts";
import { followResults } from "./follow-results.ts";
import { tickMs } from "./loads.ts";
import { produceSteadily } from "./pace.ts";
import { connectProducer } from "./producer.ts";

/**
 * Puts a load on a running job without a break: an untimed lead, and then one stretch for each run. Then it waits until every
 * result in the sink is right. Gives the delays of each stretch's records in milliseconds, from when they were due to be
 * sent, the `cores` used in the stretches, and how long each tick of them took to reach the broker.
 */
export async function drive(running, { ledger, writes }, { leadMs, stretchMs, runs }) {
  const producer = await connectProducer();
  const began = performance.now();
  const from = began + leadMs;
  const to = from + runs * stretchMs;
  const stretches = Array.from({ length: runs }, () => []);
  ledger.onSeen = (due) => stretches[Math.floor((due - from) / stretchMs)]?.push(performance.now() - due);
  const [sendDelays, cores] = await Promise.all([
    produceSteadily(producer, { tickMs, began, writes, isOver: (due) => due >= to }),
    sleepUntil(from).then(() => coresDuring(running, () => sleepUntil(to))),
  ]);
  producer.close();
  await until(
    () => ledger.unfinished === 0,
    () => `${ledger.unfinished} results in the sink never had their right values.`,
  );
  return { stretches, cores, sendDelays: sendDelays.slice(leadMs / tickMs) };
}

/** Loads a job untimed, and lets it catch up, so that a slow start leaves no backlog in what is timed. */
export function warmUp(running, load, ms) {
  return drive(running, load, { leadMs: ms, stretchMs: 0, runs: 0 });
}

/** Does the work while a sink's rows go to `onRow`, and fails as soon as either does. */
export async function whileFollowing(topic, onRow, work) {
  const stop = new AbortController();
  const working = work().finally(() => stop.abort());
  const [result] = await Promise.all([working, followResults(topic, onRow, stop.signal)]);
  return result;
}
