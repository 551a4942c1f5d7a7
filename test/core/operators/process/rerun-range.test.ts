import { job, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { oneProcessExecutor } from "../../cluster/one-process-executor.ts";
import { confirmAtOnce } from "../../confirm-at-once.ts";
import { eventually } from "../../deployment.ts";
import { runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { setLimits } from "../../set-limits.ts";
import { alertColumns, alerts, minute, minutesOf, ping, pingsOf } from "./silence.ts";

/** A count of each device's pings and silences. `outside.step` stands for imported code, which a version can't see. */
function counting(pings, options = {}) {
  const outside = { step: 1, calls: [] };
  const add = (state, emit, device, at) => {
    outside.calls.push(minutesOf(at));
    state.set("n", (state.get("n") ?? 0) + outside.step);
    emit({ device, n: state.get("n") });
  };
  const flow = pings.process("count", {
    key: "device",
    columns: { device: t.string(), n: t.int() },
    onEvent({ device, at }, state, emit) {
      add(state, emit, device, at);
      state.setTimer("quiet", at.getTime() + 20 * 60_000);
    },
    onTimer: ({ key, at }, state, emit) => add(state, emit, key.device, at),
  });
  return { outside, counts: job("counts", flow, options) };
}

const countsIn = async (app) => (await app.query("counts")).map(({ n }) => n);
const unchanged = { added: 0, changed: 0, removed: 0 };

test("a range is re-run from the state before it, and later calls are made again only if its own have changed", async () => {
  confirmAtOnce();
  const pings = pingsOf({ progress: "events", archive: { keep: "5h" } });
  const { outside, counts } = counting(pings);
  const project = await testProject({ jobs: [counts] });
  const { app } = project;
  const send = async (...minutes) => {
    await app.append(
      pings,
      minutes.map((at) => ping("a", at)),
    );
    await project.run();
  };
  await send(-900);
  await app.archive();
  await send(-110, -80, -50, -45);
  expect(await app.query(pings), "the first record has expired").toHaveLength(4);
  expect(await countsIn(app)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  await expect(app.rerun(counts)).rejects.toThrow(/a later range can be re-run with --from/);
  await expect(app.rerun(counts, { from: minute(-1000) })).rejects.toThrow(/Run it again with --from/);

  const range = { from: minute(-100), to: minute(-70) };
  outside.calls.length = 0;
  const report = await app.rerun(counts, range);
  expect(report).toMatchObject({
    ...unchanged,
    reads: [{ from: range.from.toISOString(), to: range.to.toISOString() }],
  });
  // The first is a timer that was set before the range.
  expect(outside.calls).toEqual([-90, -80]);

  outside.step = 10;
  expect(await app.rerun(counts, { ...range, dryRun: true })).toMatchObject({ changed: 2 });
  expect(await app.rerun(counts, range)).toMatchObject({ changed: 2 });
  expect(Math.min(...outside.calls)).toBe(-90);
  await send(-44);
  expect(await countsIn(app)).toEqual([1, 2, 3, 13, 23, 6, 7, 8, 63]);
});

test.each([
  ["the same calls", 1, [1, 2, 3, 4, 5]],
  ["other calls", 10, [1, 2, 21, 31, 5]],
])("a re-run that makes %s keeps a record that comes before its range meanwhile", async (_, step, expected) => {
  const pings = pingsOf({ progress: "events" });
  const { outside, counts } = counting(pings);
  const project = await testProject({ jobs: [counts] });
  await project.app.append(
    pings,
    [-50, -40, -30, -25].map((at) => ping("a", at)),
  );
  await project.run();

  // The first commit of a re-run is the one that begins its swap.
  let isOvertaken = false;
  const catalog = (real) => ({
    async commit(...given) {
      if (outside.calls.length > 4 && !isOvertaken) {
        isOvertaken = true;
        outside.step = 1;
        await project.app.append(pings, [ping("a", -45)]);
        await project.run();
        outside.step = step;
      }
      return real.commit(...given);
    },
  });
  const other = await project.another({ faults: { catalog } });
  outside.step = step;
  await other.rerun(counts, { from: minute(-42), to: minute(-27) });
  expect(isOvertaken).toBe(true);
  // Only the range's rows are replaced, though the late record's call is made again too.
  expect(await countsIn(project.app)).toEqual(expected);
});

test("a fleet divides a re-run by key, and its shards go on from the same state and timers", async () => {
  setLimits({ rerunChunkRowsMin: 5 });
  const pings = pingsOf({ progress: "events" });
  const { outside, counts } = counting(pings, { shards: 2 });
  const executor = oneProcessExecutor();
  const project = await testProject({ jobs: [counts], executor });
  const { app, clock } = project;
  await app.append(
    pings,
    Array.from({ length: 90 }, (_, at) => ping(`secret ${(at * at) % 23}`, at - 100)),
  );
  void (await project.another()).work();
  await project.live(async () => {
    await eventually(executor.serving).toBe(2);
    clock.skip(60_000);
    await eventually(
      async () => (await app.query(counts, { require: "complete", to: minute(-11) }).catch(() => [])).length,
    ).toBeGreaterThan(90);
    const rows = await app.query(counts);
    expect(await app.rerun(counts)).toMatchObject(unchanged);
    expect(await app.rerun(counts, { from: minute(-50) })).toMatchObject(unchanged);
    expect(await app.query(counts)).toEqual(rows);

    outside.calls.length = 0;
    // Each of the twelve devices has one timer left.
    await app.advance(pings, minute(60));
    await eventually(async () => (await app.query(counts)).length - rows.length).toBe(12);
    expect(outside.calls).toHaveLength(12);
  });
  expect(executor.carried.filter((text) => text.includes('"kind":"keys"'))).toHaveLength(8);
  expect(executor.carried.join()).not.toContain("secret");
  expect((await app.verify()).faults).toEqual([]);
});

test.each(["tick", "push", "bulk"])(
  "by %s, a late record replaces the rows that a re-run of other times left as earlier calls made them",
  async (path) => {
    const pings = pingsOf();
    const outside = { quietMinutes: 20 };
    const flow = pings.process("silence", {
      key: "device",
      columns: alertColumns,
      onEvent: ({ at }, state) => state.setTimer("quiet", at.getTime() + outside.quietMinutes * 60_000),
      onTimer: ({ key, at }, _, emit) => emit({ device: key.device, at }),
    });
    const project = await testProject({ jobs: [job("silent", flow)] });
    const send = async (...minutes) => {
      await project.app.append(
        pings,
        minutes.map((at) => ping("a", at)),
      );
      return runBy(project, path);
    };
    await project.app.advance(pings, minute(300));
    await send(0, 60, 120, 180);
    outside.quietMinutes = 30;
    await project.app.rerun("silent", { from: minute(60), to: minute(120) });
    expect(await alerts(project.app)).toEqual(["a@20", "a@90", "a@140", "a@200"]);
    await send(125);
    expect(await alerts(project.app)).toEqual(["a@20", "a@90", "a@155", "a@210"]);
    expect(await send(185), "those times are back on their usual path").toEqual([path]);
    expect(await alerts(project.app)).toEqual(["a@20", "a@90", "a@155", "a@215"]);
  },
);

test("a re-run whose calls come out alike leaves the other times to the ticks", async () => {
  const pings = pingsOf();
  const project = await testProject({ jobs: [counting(pings).counts] });
  await project.app.append(pings, [ping("a", 0), ping("a", 60)]);
  await project.run();
  await project.app.rerun("counts", { from: minute(30) });
  await project.app.append(pings, [ping("a", 5)]);
  expect(await runBy(project, "tick")).toEqual(["tick"]);
});
