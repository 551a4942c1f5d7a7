import { setTimeout } from "node:timers/promises";

/**
 * Sends `writes(due)` once in each tick until `isOver(due)`, and never waits for the broker, so that a stall is not
 * hidden by less load. Gives the milliseconds from when each tick was due until the broker had it.
 */
export async function produceSteadily(producer, { tickMs, began, writes, isOver }) {
  const sends = [];
  for (let due = began; !isOver(due); due += tickMs) {
    // A timer can fire a little early.
    while (performance.now() < due) await setTimeout(Math.ceil(due - performance.now()));
    sends.push(producer.send(writes(due)).then(() => performance.now() - due));
    // A generator that has fallen behind must still let results be read.
    if (performance.now() > due + tickMs) await new Promise(setImmediate);
  }
  return Promise.all(sends);
}
