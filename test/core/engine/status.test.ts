import type { Continuum } from "continuum-pipeline";
import { expect, test } from "vitest";
import type { Log, PartitionState, TopicState } from "../../../core/ports/log.ts";
import { afterEachCommit, counting, eventually, fault, put, second } from "../counting.ts";
import { SettableClock } from "../project.ts";

const clockAt = (seconds: number): SettableClock => new SettableClock().set(seconds * 1000);

/** The first window's count if a reader would be told that it is complete. */
async function settledCount(app: Continuum | undefined): Promise<number | undefined> {
  try {
    const rows = await app?.query("counts", { from: second(0), to: second(10), require: "complete" });
    return rows && Number(rows[0]?.n ?? 0);
  } catch (error) {
    if ((error as Error).name !== "IncompleteError") throw error;
  }
}

async function statusAt(app: Continuum, seconds: number): Promise<string | undefined> {
  const time = second(seconds).toISOString();
  return (await app.status()).jobs[0]?.ranges.find(({ from, to }) => from <= time && time < to)?.status;
}

test("an idle partition holds up nothing", async () => {
  const { project, put, window } = await counting({ partitions: 2 });
  await put(0, 1, 5, 25);
  await project.run();
  expect([await window(0), await window(20)]).toEqual(["2 complete", "1 provisional"]);
});

test("a slow partition is not taken for an idle one", async () => {
  let slow = true;
  const log = (real: Log): Partial<Log> => ({
    read: (request, into) =>
      slow && request.partition === 1 ? Promise.resolve({ next: request.from, gone: false }) : real.read(request, into),
  });
  const { project, put, window } = await counting({ partitions: 2, faults: { log } });
  await put(0, 1, 100);
  await put(1, 2);
  await project.live(async () => {
    await eventually(() => window(0)).toBe("1 partial");
    expect(await statusAt(project.app, 5)).toBe("partial");
    slow = false;
    await eventually(() => window(0)).toBe("2 complete");
  });
});

test("a range is partial for as long as one partition's fetches fail", async () => {
  let failures = 0;
  let down = true;
  const log = (real: Log): Partial<Log> => ({
    async read(request, into) {
      if (!down || request.partition === 0) return real.read(request, into);
      failures++;
      throw fault();
    },
  });
  const { project, put, window } = await counting({ partitions: 2, faults: { log } });
  await put(0, 1, 100);
  await put(1, 2);
  await project.live(async () => {
    await eventually(() => failures).toBeGreaterThan(1);
    const asked = project.app.query("counts", { from: second(0), to: second(10), require: "complete" });
    await expect(asked).rejects.toMatchObject({ ranges: [{ status: "partial" }] });
    down = false;
    await eventually(() => window(0)).toBe("2 complete");
  });
});

test.each([
  ["events", "2 provisional"],
  ["manual", "2 provisional"],
  ["clock", "2 complete"],
] as const)("the last window appears in silence, and with progress by %s it is %s", async (progress, later) => {
  const { project, put, window } = await counting({ stream: { progress }, clock: clockAt(2) });
  await put(0, 1, 2);
  await project.run();
  expect(await window(0)).toBe("2 provisional");
  project.clock.skip(10_000);
  await project.run();
  expect(await window(0)).toBe(later);
});

test("one fast clock makes no other record late, and is counted in its own window", async () => {
  const { project, put, window } = await counting({ clock: clockAt(5) });
  await put(0, 1, 9_999_999, 2, 3);
  await project.run();
  expect([await window(0), await window(9_999_990)]).toEqual(["3 provisional", "1 provisional"]);
  expect((await project.app.status()).streams[0]?.frontier).toBe(second(3).toISOString());
});

test("a range is partial while a partition is unreachable, and until its records are read", async () => {
  let down = true;
  let reader: Continuum | undefined;
  const settled = new Set<unknown>();
  const log = (real: Log): Partial<Log> => ({
    async describe(topic) {
      const state = await real.describe(topic);
      return state && down
        ? { ...state, partitions: state.partitions.with(0, { partition: 0, unreachable: "no leader" }) }
        : state;
    },
  });
  const catalog = afterEachCommit(async () => settled.add(await settledCount(reader)));
  const { project, put, window } = await counting({ partitions: 2, faults: { log, catalog } });
  reader = await project.another();
  await put(0, 5);
  await put(1, 1, 20);
  await project.live(async () => {
    await eventually(() => window(0)).toBe("1 partial");
    down = false;
    await eventually(() => window(0)).toBe("2 complete");
  });
  await project.run();
  expect([...settled].filter((count) => count !== undefined)).toEqual([2]);
});

test("a checkpoint that is torn across partitions completes no range early", async () => {
  let torn = false;
  let reader: Continuum | undefined;
  const settled = new Set<unknown>();
  const log = (real: Log): Partial<Log> => ({
    async describe(topic) {
      const before = (await real.describe(topic)) as TopicState;
      if (torn) return before;
      torn = true;
      await put(real, topic, 0, [9]);
      await put(real, topic, 1, [10]);
      const after = (await real.describe(topic)) as TopicState;
      return { ...after, partitions: after.partitions.with(0, before.partitions[0] as PartitionState) };
    },
  });
  const catalog = afterEachCommit(async () => settled.add(await settledCount(reader)));
  const subject = await counting({ partitions: 2, faults: { log, catalog } });
  reader = await subject.project.another();
  await subject.put(0, 1);
  await subject.project.run();
  await subject.project.run();
  expect([...settled].filter((count) => count !== undefined)).toEqual([2]);
});

test("advance never completes a range without the records that were appended just before it", async () => {
  let reader: Continuum | undefined;
  const settled = new Set<unknown>();
  const catalog = afterEachCommit(async () => settled.add(await settledCount(reader)));
  const { project, put, window } = await counting({ stream: { progress: "manual" }, faults: { catalog } });
  reader = await project.another();
  await project.run();
  await put(0, 5);
  expect(await project.app.advance("events", second(10))).toEqual({ frontier: second(10).toISOString() });
  await project.run();
  expect(await window(0)).toBe("1 complete");
  expect([...settled].filter((count) => count !== undefined)).toEqual([1]);
});

test("a late record after a loss does not shrink the gap", async () => {
  const { project, put, window } = await counting({ partitions: 2, clock: clockAt(80) });
  await put(0, 41);
  await project.run();
  await project.app.archive();
  await put(0, 55, 2);
  await put(1, 52, 75);
  await project.log.trim?.("events", 0, 2);
  await project.run();
  expect([await window(0), await window(50)]).toEqual(["1 complete", "1 gap"]);
});

test("the gap of a partition that then stays idle ends a minute after its checkpoint", async () => {
  const { project, put, window } = await counting({ partitions: 2, clock: clockAt(20) });
  await put(0, 1);
  await project.run();
  await project.app.archive();
  await put(0, 15);
  await project.log.trim?.("events", 0, 2);
  await project.run();
  project.clock.set(200_000);
  await put(1, 75, 95, 130);
  await project.run();
  expect([await window(70), await window(90)]).toEqual(["1 gap", "1 complete"]);
});
