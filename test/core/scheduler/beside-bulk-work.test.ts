import { expect, onTestFinished, test, vi } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { BurstWatch } from "../../../core/scheduler/head/burst-watch.ts";
import { HeadRead } from "../../../core/storage/source/head/head-read.ts";
import { counting, eventually, fault, message, pausePoint, second } from "../counting.ts";
import { pathsTaken } from "../paths.ts";
import type { Project } from "../project.ts";
import { setLimits } from "../set-limits.ts";

const times = (count: number, at: number): number[] => Array(count).fill(at);

function ownTables(project: Project): Promise<number> {
  return project.internals.runtime.tasks.run(undefined, async ({ sql }) => {
    const [[count]] = await sql.numbers("SELECT count(*) FROM duckdb_tables() WHERE table_name LIKE '_fresh0_%'");
    return count;
  });
}

/** Adds records at a time until one goes by a tick, and gives how many that took. */
async function untilTicking(counted: Awaited<ReturnType<typeof counting>>, at: number): Promise<number> {
  let added = 0;
  const addOne = async () => {
    await counted.put(0, at);
    added++;
    await eventually(() => counted.window(at)).toMatch(new RegExp(`^${added} `));
  };
  while ((await pathsTaken(addOne)).join() !== "tick") expect(added).toBeLessThan(100);
  return added;
}

test("a burst is decoded and reduced in bulk, the archive has it once, and ticks go on afterwards", async () => {
  setLimits({ burstOffsetsMin: 100, copiedMessagesMax: 100, liveRows: 10 });
  const counted = await counting({ partitions: 2 });
  const { project } = counted;
  const decodedLive = vi.spyOn(HeadRead.prototype, "decode");
  onTestFinished(() => decodedLive.mockRestore());
  let singles = 0;
  await project.live(async () => {
    singles += await untilTicking(counted, 0);
    decodedLive.mockClear();
    await counted.put(0, ...times(1500, 10));
    await eventually(() => counted.window(10)).toMatch(/^1500 /);
    const paths = await pathsTaken(async () => {
      await counted.put(1, ...times(200, 11));
      await eventually(() => counted.window(10)).toMatch(/^1700 /);
    });
    expect(paths).toEqual(["partials"]);
    expect(decodedLive).not.toHaveBeenCalled();
    expect(await ownTables(project)).toBe(2);
    singles += await untilTicking(counted, 20);
  });
  await project.app.archive();
  expect(await ownTables(project)).toBe(0);
  expect(await counted.times()).toHaveLength(1700 + singles);
  expect(project.warnings).toEqual([]);
});

test("records that come in many small reads are a burst too, if they come fast enough", async () => {
  setLimits({ burstOffsetsMin: 100, burstEveryMs: 60_000, copiedMessagesMax: 10 });
  const counted = await counting();
  await counted.project.live(async () => {
    await untilTicking(counted, 0);
    await counted.put(0, ...times(60, 10));
    await eventually(() => counted.window(10)).toMatch(/^60 /);
    expect(await ownTables(counted.project)).toBe(0);
    await counted.put(0, ...times(60, 10));
    await eventually(() => counted.window(10)).toMatch(/^120 /);
    expect(await ownTables(counted.project)).toBe(1);
  });
});

async function countingWithHeldRerun() {
  const upload = pausePoint();
  let isRerunning = false;
  const store = (real) => ({
    async put(key, file) {
      if (isRerunning && key.startsWith("jobs/")) await upload.pass();
      return real.put(key, file);
    },
  });
  const counted = await counting({ faults: { store } });
  await counted.put(0, 1, 2, 3);
  /** Re-runs the first 50 seconds, and holds up the upload of their results until `meanwhile` has ended. */
  async function rerunHeldUp(meanwhile: () => Promise<void>) {
    setLimits({ inlineBytesMax: 0 });
    isRerunning = true;
    const rerun = counted.project.app.rerun("counts", { to: second(50) });
    try {
      await eventually(() => upload.arrived).toBe(true);
      await meanwhile();
    } finally {
      upload.release();
    }
    return rerun;
  }
  return { counted, rerunHeldUp };
}

test("ticks go on while a re-run of earlier times is held up, and both results stay", async () => {
  const { counted, rerunHeldUp } = await countingWithHeldRerun();
  await counted.project.live(async () => {
    await untilTicking(counted, 100);
    const rerun = rerunHeldUp(async () => expect(await untilTicking(counted, 110)).toBe(1));
    expect(await rerun).toMatchObject({ added: 0, changed: 0, removed: 0 });
    await untilTicking(counted, 120);
    expect([await counted.window(0), await counted.window(110)]).toEqual(["3 complete", expect.stringMatching(/^1 /)]);
  });
});

test("a burst that is larger than one read is taken whole, and a failed read leaves no table", async () => {
  setLimits({ burstOffsetsMin: 100, burstEveryMs: 60_000, copiedMessagesMax: 10 });
  const counted = await counting({ partitions: 2, stream: { archive: { segmentSize: "64KiB" } } });
  const { project } = counted;
  await project.live(async () => {
    await untilTicking(counted, 0);
    const messages = [0, 1].flatMap((partition) => times(3000, 10).map((at) => ({ partition, value: message(at) })));
    await project.log.append("events", [messages]);
    await eventually(() => counted.window(10)).toMatch(/^6000 /);
  });
  await project.app.archive();

  const { runtime } = project.internals;
  const failing = runtime.tasks.run(undefined, (task) =>
    task.freshOf(project.internals.streams[0]).tables.withTable(task, 1000, async (table) => {
      await task.sql.table("(SELECT 1)", table);
      throw fault();
    }),
  );
  await expect(failing).rejects.toThrow("It is down.");
  expect(await ownTables(project)).toBe(0);
});

test("a burst ends when its rate falls, however long its reads take", () => {
  const clock = { time: 0, now: () => clock.time };
  const bursts = new BurstWatch(clock);
  const after = (ms: number, offsets: number) => {
    clock.time += ms;
    return [{ lane: "1/0", from: 0, to: offsets }];
  };
  expect(bursts.begins(after(0, 21_000))).toBe(true);
  expect(bursts.isBurst(after(300, 500))).toBe(true);
  expect(bursts.isBurst(after(200, 16_000))).toBe(true);
  expect(bursts.isBurst(after(1000, 80_000))).toBe(true);
  expect(bursts.isBurst(after(1000, 70_000))).toBe(false);
  expect(bursts.begins(after(200, 16_000))).toBe(false);
});

test("a burst's results don't wait for statements that hold every query slot", async () => {
  setLimits({ burstOffsetsMin: 100 });
  const counted = await counting();
  const { database } = counted.project.internals.runtime;
  const published = () => counted.project.internals.runtime.catalog.latest.get("job", "counts").slices.at(-1).coverage;
  await counted.project.live(async () => {
    const singles = await untilTicking(counted, 0);
    const longStatement = pausePoint();
    const running = Array.from({ length: limits.queriesAtOnceMax }, () => database.inTurn(longStatement.pass));
    try {
      await counted.put(0, ...times(500, 1));
      await eventually(() => published().streams.events["1/0"]).toEqual([{ from: 0, to: singles + 500 }]);
    } finally {
      longStatement.release();
      await Promise.all(running);
    }
    expect(await counted.window(0)).toMatch(new RegExp(`^${singles + 500} `));
  });
});

test("times that ticks take back from bulk work come to cover the newer records, with no further record", async () => {
  const { counted, rerunHeldUp } = await countingWithHeldRerun();
  const { internals } = counted.project;
  const coveredOffsets = () =>
    internals.runtime.catalog.latest.get("job", "counts").slices.map(({ coverage }) => coverage.streams.events["1/0"]);
  await counted.project.live(async () => {
    let singles = await untilTicking(counted, 100);
    await rerunHeldUp(async () => {
      singles += await untilTicking(counted, 110);
    });
    await eventually(() => coveredOffsets().filter((spans) => spans[0].to < singles + 3)).toEqual([]);
  });
});
