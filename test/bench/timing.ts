import { setTimeout } from "node:timers/promises";

export async function seconds(work) {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

/** The processor time that this process has used. */
export function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

export function percentile(values, share) {
  return Float64Array.from(values).sort()[Math.min(Math.floor(values.length * share), values.length - 1)];
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * Takes the sides in turn, so that a machine that drifts affects them alike. Each gives its seconds.
 * A side that is false, such as a peer that was left out, has no times.
 */
export async function inTurns(runs, sides, warmUps = 1) {
  const times = sides.map(() => []);
  for (let run = -warmUps; run < runs; run++) {
    for (const [at, side] of sides.entries()) {
      if (!side) continue;
      const time = await side();
      if (run >= 0) times[at].push(time);
    }
  }
  return times;
}

export function millions(records) {
  return records >= 1e6 ? `${records / 1e6} million` : String(records);
}

export const sleepUntil = (time) => setTimeout(Math.max(time - performance.now(), 0));

/** Waits until `isDone`, and throws `problem()` if that takes too long. */
export async function until(isDone, problem, { everyMs = 10, timeoutMs = 120_000 } = {}) {
  const deadline = performance.now() + timeoutMs;
  while (!(await isDone())) {
    if (performance.now() > deadline) throw new Error(problem());
    await setTimeout(everyMs);
  }
}
