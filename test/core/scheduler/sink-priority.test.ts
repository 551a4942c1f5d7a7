import { setImmediate } from "node:timers/promises";
import { job, stream, t } from "continuum-pipeline";
import { expect, test, vi } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { SinkPriority } from "../../../core/scheduler/tick/sink-priority.ts";
import { testProject } from "../project.ts";

/** A priority whose clock moves only by `pass`. */
function stillPriority() {
  let now = 0;
  const sleepers = [];
  const sleep = (ms, signal) =>
    new Promise<void>((wake) => {
      sleepers.push({ at: now + ms, wake });
      signal?.addEventListener("abort", () => wake());
    });
  const priority = new SinkPriority({ now: () => now, sleep });
  async function pass(ms) {
    now += ms;
    for (const { at, wake } of sleepers) if (at <= now) wake();
    await setImmediate();
  }
  return { priority, pass, isPaused: () => priority.defers(() => {}) };
}

/** Begins a delivery, and gives the way to end it. */
function begin(sink) {
  let finish: () => void;
  const delivered = sink(() => new Promise<void>((resolve) => (finish = resolve)));
  return () => {
    finish();
    return delivered;
  };
}

test("deferred work goes on once, when the first of the deliveries ends", async () => {
  const { priority, isPaused } = stillPriority();
  const [endQuick, endSlow] = [begin(priority.forSink()), begin(priority.forSink())];
  const goOn = vi.fn();
  expect([priority.defers(goOn), priority.defers(goOn)]).toEqual([true, true]);
  expect(goOn).not.toHaveBeenCalled();
  await endQuick();
  expect(isPaused()).toBe(false);
  await endSlow();
  expect(goOn).toHaveBeenCalledOnce();
});

test("a delivery that fails ends the pause", async () => {
  const { priority, isPaused } = stillPriority();
  await expect(priority.forSink()(() => Promise.reject(new Error("no route")))).rejects.toThrow("no route");
  expect(isPaused()).toBe(false);
});

test("a delivery that hangs costs one pause, which a later delivery doesn't lengthen", async () => {
  const { priority, pass, isPaused } = stillPriority();
  begin(priority.forSink());
  await pass(limits.deliveryPauseMsMax - 1);
  begin(priority.forSink());
  expect(isPaused()).toBe(true);
  await pass(1);
  expect(isPaused()).toBe(false);
});

test("a sink that is always slow loses its pause, and has it again after a quick delivery", async () => {
  const { priority, pass, isPaused } = stillPriority();
  const sink = priority.forSink();
  async function pausesFor(ms) {
    const end = begin(sink);
    const wasPaused = isPaused();
    await pass(ms);
    await end();
    return wasPaused;
  }
  const slowMs = limits.deliveryPauseMsMax + 1;
  for (let n = 0; n < limits.slowDeliveriesMax; n++) expect(await pausesFor(slowMs)).toBe(true);
  expect([await pausesFor(slowMs), await pausesFor(1), await pausesFor(1)]).toEqual([false, false, true]);
});

test("a live sink delivers within a pause, and its job goes on while that delivery hangs", async () => {
  const events = stream("events", { columns: { n: t.int(), at: t.timestamp() }, time: "at" });
  const paused = [];
  const sink = {
    kind: "sink",
    name: "hanging",
    connect: async () => ({
      async deliver({ signal }) {
        paused.push(project.internals.runtime.ticker.sinkPriority.defers(() => {}));
        await new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
      },
      async close() {},
    }),
  };
  const copy = job("copy", events, { sinks: [sink] });
  const project = await testProject({ jobs: [copy] });
  await project.live(async () => {
    for (const n of [1, 2, 3]) {
      await project.app.append(events, [{ n, at: new Date(project.clock.now()) }]);
      await expect.poll(() => project.app.query(copy), { timeout: 20_000 }).toHaveLength(n);
    }
  });
  expect(paused).toEqual([true]);
});
