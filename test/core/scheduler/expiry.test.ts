import { count, job, session } from "continuum-pipeline";
import { beforeEach, expect, test } from "vitest";
import type { Store } from "../../../core/ports/store.ts";
import { confirmAtOnce } from "../confirm-at-once.ts";
import { countPerTen, eventStream, eventually, pausePoint, put, second } from "../counting.ts";
import { runBy, withLimits } from "../paths.ts";
import { testProject } from "../project.ts";

beforeEach(confirmAtOnce);

const events = eventStream("events", { archive: { keep: "20s", segmentAge: "0s" } });

test("a segment doesn't expire until a new version has taken it in", async () => {
  const version = (name: string) => job("counts", countPerTen(events), { version: name, onChange: "rebuild" });
  const project = await testProject({ jobs: [version("1")] });
  const segmentStarts = async () =>
    ((await project.app.catalog(events, { files: true })).files ?? []).map(({ from }) => Date.parse(from) / 1000);
  await put(project.log, "events", 0, [1, 2]);
  await project.run();
  await project.app.archive({ trim: true });
  await project.reopen({ loseCache: true });

  // The new version waits to download the first segment, while the stream moves on far enough to expire it.
  const download = pausePoint();
  const store = (real: Store): Partial<Store> => ({
    get: (key, file) => download.pass().then(() => real.get(key, file)),
  });
  const app = await project.another({ jobs: [version("2")], faults: { store } });
  await project.live(async () => {
    try {
      await eventually(() => download.arrived).toBe(true);
      // Upkeep looks for segments to expire after each one that it writes.
      for (const time of [50, 51, 52]) {
        await put(project.log, "events", 0, [time]);
        await eventually(segmentStarts).toContain(time);
      }
      expect(await segmentStarts()).toEqual([1, 50, 51, 52]);
    } finally {
      download.release();
    }
    await eventually(segmentStarts).toEqual([50, 51, 52]);
  }, app);
  expect(await app.query("counts")).toMatchObject([{ n: 2, _status: "complete" }, { n: 3 }]);
});

test("a late record that starts a session within reach of expired records makes it a gap", async () => {
  const visits = job(
    "visits",
    events.window(session("5s")).aggregate(() => ({ n: count() })),
  );
  const project = await testProject({ jobs: [visits] });
  const add = async (time: number) => {
    await put(project.log, "events", 0, [time]);
    await project.run();
  };
  await add(10);
  await add(50);
  expect(await project.app.query(events)).toMatchObject([{ at: second(50) }]);
  await project.reopen();
  await add(7);
  expect(await project.app.query(visits, { to: second(8) })).toMatchObject([
    { windowStart: second(7), _status: "gap" },
  ]);
});

test.each(["bulk", "push"] as const)("a %s refresh leaves expired windows between its ranges alone", async (path) => {
  const project = await testProject({ jobs: [job("counts", countPerTen(events))] });
  for (const times of [[11, 12], [50]]) {
    await put(project.log, "events", 0, times);
    await project.run();
  }
  expect(await project.app.query(events)).toMatchObject([{ at: second(50) }]);
  await put(project.log, "events", 0, [1, 51]);
  // The two stale windows are more than the limit, so the refresh would like to join them.
  await withLimits({ predicateRangesMax: 1 }, () => runBy(project, path));
  expect(await project.app.query("counts")).toMatchObject([
    { windowStart: second(0), n: 1 },
    { windowStart: second(10), n: 2, _status: "complete" },
    { windowStart: second(50), n: 2 },
  ]);
});
