import { setTimeout } from "node:timers/promises";
import { ContinuumError } from "continuum-pipeline";

/** Hands work to workers that are in this process, so that the fleet's own rules can be tested at speed. */
export function oneProcessExecutor() {
  const queues = new Map();
  const assigned = new Set();
  /** Everything that it has been given to carry, and every result. */
  const carried = [];
  let attempts = new AbortController();
  const requireUp = () => {
    if (attempts.signal.aborted)
      throw new ContinuumError("unavailable", { problem: "The executor is down.", remedy: "Start it." });
  };
  const workersOf = (queue) => queues.get(queue) ?? queues.set(queue, []).get(queue);
  const plain = (value) => JSON.parse(carried[carried.push(JSON.stringify(value)) - 1]);
  const offer = async (queue, work) => {
    const worker = workersOf(queue).shift();
    if (!worker) return undefined;
    workersOf(queue).push(worker);
    const working = work(worker);
    worker.working.push(working);
    return working;
  };
  const keep = async (queue, duty) => {
    for (let [outcome, passes] = ["again", 0]; outcome && outcome !== "done"; await setTimeout(5)) {
      if (attempts.signal.aborted) continue;
      outcome = await offer(queue, ({ handlers, signal }) =>
        handlers.duty(plain(duty), passes, AbortSignal.any([signal, attempts.signal])),
      );
      passes = outcome === "passed" ? passes + 1 : 0;
    }
  };
  const executor = {
    label: "the executor",
    async assign(queue, name, duty) {
      requireUp();
      if (assigned.has(queue + name)) return;
      assigned.add(queue + name);
      void keep(queue, duty).finally(() => assigned.delete(queue + name));
    },
    run: async (queue, _, task) =>
      plain(await offer(queue, ({ handlers, signal }) => handlers.task(plain(task), signal))),
    async workers(queue) {
      requireUp();
      return workersOf(queue).length;
    },
    async serve(queue, handlers, { signal }) {
      const worker = { handlers, signal, working: [] };
      workersOf(queue).push(worker);
      if (!signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
      workersOf(queue).splice(workersOf(queue).indexOf(worker), 1);
      await Promise.all(worker.working);
    },
    async close() {},
  };
  return {
    kind: "executor",
    connect: async () => executor,
    carried,
    /** Every turn at an assignment is cancelled, and none is offered until it comes back. */
    goDown: () => attempts.abort(),
    comeBack() {
      attempts = new AbortController();
    },
    serving: () => [...queues.values()].flat().length,
  };
}
