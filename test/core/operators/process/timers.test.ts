import { count, effect, job, t, table, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { runBy, withLimits } from "../../paths.ts";
import { type Project, testProject } from "../../project.ts";
import { alertColumns, alerts, minute, minutesOf, ping, pingsOf, silenceOf } from "./silence.ts";

const pings = pingsOf();

async function settle(project: Project, minutes: number, path = "push"): Promise<void> {
  await project.app.advance(pings, minute(minutes));
  await runBy(project, path);
}

test.each(["push", "bulk"])(
  "by %s, timers reach later steps, jobs and effects, and follow late records",
  async (path) => {
    const called: string[] = [];
    const tell = (mark: string) => (row) => void called.push(`${mark}${row.device}@${minutesOf(row.at)}`);
    const silent = job("silent", silenceOf(pings), { sinks: [effect("page", { onWithdraw: tell("-") }, tell("+"))] });
    const hourly = (flow) => flow.window(tumbling("1h")).aggregate(() => ({ n: count() }));
    const jobs = [silent, job("after", hourly(silenceOf(pings))), job("reader", hourly(silent.results()))];
    const project = await testProject({ jobs });
    const { app } = project;
    const counts = async (name: string) => (await app.query(name)).map(({ n, _status }) => `${n} ${_status}`);

    // A later record of its key has the first timer called, but its row waits for the frontier.
    await app.append(pings, [ping("a", 0), ping("a", 30), ping("b", 5), ping("b", 25), ping("d", 10), ping("d", 45)]);
    await settle(project, 20, path);
    expect(await alerts(app)).toEqual([]);
    expect((await app.state(silent, { key: "a" })).timers).toEqual([{ name: "quiet", at: minute(50).toISOString() }]);

    // Until a run has fired them, nothing after a due timer is complete.
    await app.advance(pings, minute(60));
    for (const { name } of jobs)
      await expect(app.query(name, { require: "complete", to: minute(60) })).rejects.toThrow(/is stale/);
    await expect(app.query(silent, { require: "complete" })).rejects.toThrow(/Timers are due/);
    // This cancels a waiting row in the very push in which the frontier passes it.
    await app.append(pings, [ping("d", 28)]);
    await runBy(project, path);
    expect(await alerts(app)).toEqual(["a@20", "b@45", "a@50"]);
    expect([await counts("after"), await counts("reader")]).toEqual([["3 complete"], ["3 complete"]]);

    // One late record cancels a timer, and another makes one fire that was never set.
    await app.append(pings, [ping("a", 15), ping("c", 1)]);
    await runBy(project, path);
    expect(await alerts(app)).toEqual(["c@21", "b@45", "a@50"]);
    expect(called.sort()).toEqual(["+a@20", "+a@50", "+b@45", "+c@21", "-a@20"]);

    const rows = await app.query(silent);
    await project.reopen({ loseCache: true });
    expect(await project.app.rerun(silent)).toMatchObject({ added: 0, changed: 0, removed: 0 });
    await project.run();
    expect(await project.app.query(silent)).toEqual(rows);
    expect(called).toHaveLength(5);
    expect((await project.app.verify()).faults).toEqual([]);
  },
);

test.each(["push", "bulk"])("by %s, a bad timer costs only its own call", async (path) => {
  const odd = ['$timer "x"', "'; --", "\ud800", "\0", "é"];
  const scripts = {
    past: (state) => state.setTimer("past", minute(-5)),
    bad: (state) => state.setTimer("bad", new Date(Number.NaN)),
    cleared: (state) => [state.setTimer("x", minute(2)), state.clearTimer("x")],
    throws: (state) => [state.setTimer("throw", minute(2)), state.setTimer("later", minute(3).toISOString())],
    spins: (state) => state.setTimer("spin", minute(2)),
    endless: (state) => state.setTimer("repeat", minute(2)),
    odd: (state) => odd.map((name) => [state.set(name, 1), state.setTimer(name, minute(4))]),
  };
  const scripted = pings.process("scripted", {
    key: "device",
    columns: { ...alertColumns, name: t.string() },
    onEvent: ({ device }, state) => void scripts[device](state),
    onTimer({ name, at, key }, state, emit) {
      emit({ ...key, at, name: JSON.stringify(name) });
      state.set("last", name);
      if (name === "throw") throw new Error("no");
      if (name === "spin") state.setTimer(name, at);
      if (name === "repeat") state.setTimer(name, at.getTime() + 1);
    },
  });
  const forgetful = pings.process("forgetful", {
    columns: alertColumns,
    onEvent: (_, state) => state.setTimer("x", 0),
  });
  const project = await testProject({ jobs: [job("scripted", scripted), job("forgetful", forgetful)] });
  await project.run();
  await project.app.append(
    pings,
    Object.keys(scripts).map((device) => ping(device, 1)),
  );
  await withLimits({ chainedTimersMax: 5, timerRoundsMax: 2 }, async () => {
    await runBy(project, path);
    await project.reopen({ loseCache: true });
    await settle(project, 10, path);
  });

  const { app } = project;
  const rows = await app.query("scripted");
  const of = (device: string) => rows.filter((row) => row.device === device);
  // A timer that is set in the past keeps its `at`, and fires at the time of the call that set it.
  expect(await app.query("scripted", { from: minute(1), to: minute(2) })).toMatchObject([{ at: minute(-5) }]);
  expect(["bad", "cleared", "throws", "spins", "endless"].map((device) => of(device).length)).toEqual([0, 0, 1, 2, 5]);
  expect(
    of("odd")
      .map(({ name }) => JSON.parse(name))
      .sort(),
  ).toEqual(odd.toSorted());
  expect(await app.state("scripted", { key: "throws", at: minute(2) })).toEqual({
    step: "scripted",
    entries: {},
    timers: [{ name: "later", at: minute(3).toISOString() }],
  });
  expect((await app.state("scripted", { key: "odd" })).entries).toMatchObject({ [odd[0]]: 1 });
  const { rejects } = await app.rejects("scripted");
  expect(Object.fromEntries(rejects.map(({ record, reason }) => [record.device, reason]))).toEqual({
    bad: expect.stringMatching(/"bad" is set for Invalid Date, which is not a time/),
    throws: 'Timer "throw": no',
    spins: expect.stringMatching(/2 times over without time moving on/),
    endless: expect.stringMatching(/have set 5 timers since its last record/),
  });
  expect((await app.rejects("forgetful")).rejects[0].reason).toMatch(/has no "onTimer". Add "onTimer"/);
});

test("one key's many timers fire in order, however they were set, moved and cleared", async () => {
  const dues = new Map<string, number>();
  const orders = pings.process("orders", {
    columns: alertColumns,
    onEvent({ device, at }, state) {
      if (minutesOf(at) % 7 === 0) state.clearTimer(device);
      else state.setTimer(device, minute(1000 + ((minutesOf(at) * 37) % 401)));
    },
    onTimer: ({ name, at }, _, emit) => emit({ device: name, at }),
  });
  const project = await testProject({ jobs: [job("silent", orders)] });
  const all = Array.from({ length: 400 }, (_, at) => ping(`o${at % 250}`, at));
  for (const [at, { device }] of all.entries()) {
    if (at % 7 === 0) dues.delete(device);
    else dues.set(device, 1000 + ((at * 37) % 401));
  }
  for (const [parity, path] of ["bulk", "push"].entries()) {
    await project.app.append(
      pings,
      all.filter((_, at) => at % 2 === parity),
    );
    await runBy(project, path);
  }
  await settle(project, 1200);
  await project.reopen({ loseCache: true });
  await settle(project, 2000, "bulk");
  expect(await alerts(project.app)).toEqual([...dues].sort((a, b) => a[1] - b[1]).map((due) => due.join("@")));
});

test("timers outlive their expired records, pass to a new version, and go with an erased key", async () => {
  const kept = pingsOf({ archive: { keep: "1h" } });
  const weekly = (days: number) =>
    job(
      "silent",
      kept.process("silence", {
        key: "device",
        columns: alertColumns,
        onEvent: ({ at }, state) => state.setTimer("quiet", at.getTime() + days * 86_400_000),
        onTimer: ({ key, at }, _, emit) => emit({ ...key, at }),
      }),
      { version: String(days) },
    );
  const project = await testProject({ jobs: [weekly(7)] });
  project.clock.set(minute(20_000).getTime());
  await project.app.append(kept, [ping("a", 0), ping("b", 0), ping("c", 0)]);
  await project.run();
  await project.app.archive({ trim: true });
  await project.app.append(
    kept,
    Array.from({ length: 20 }, () => ping("z", 10_000)),
  );
  await project.run();
  await project.app.archive({ trim: true });
  await project.run();
  expect((await project.app.query(kept)).map(({ device }) => device)).not.toContain("a");

  await project.app.close();
  const app = await project.another({ jobs: [weekly(8)] });
  await app.run({ once: true });
  await app.erase(kept, { where: { device: "b" }, yes: true });
  await app.advance(kept, minute(12_000));
  await app.run({ once: true });
  expect(await alerts(app)).toEqual(["a@11520", "c@11520"]);
  await app.erase(kept, { where: { device: "c" }, yes: true });
  expect(await alerts(app)).toEqual(["a@11520"]);
});

test("a new version calls an effect for the timers that come due after it, and for none before", async () => {
  const called: number[] = [];
  const sinks = [effect("page", {}, ({ at }) => void called.push(minutesOf(at)))];
  const remindAfter = (...minutes: number[]) =>
    pings.process("remind", {
      key: "device",
      columns: alertColumns,
      onEvent: (_, state) => minutes.map((after) => state.setTimer(String(after), minute(after))),
      onTimer: ({ key, at }, _, emit) => emit({ ...key, at }),
    });
  const project = await testProject({ jobs: [job("silent", remindAfter(10), { sinks })] });
  await project.app.append(pings, [ping("a", 0)]);
  await settle(project, 20);
  // No timer is passed here, so the job commits nothing.
  await settle(project, 100);

  const app = await project.another({ jobs: [job("silent", remindAfter(10, 50, 150), { sinks, version: "2" })] });
  await app.run({ once: true });
  await app.advance(pings, minute(200));
  await app.run({ once: true });
  expect(await alerts(app)).toEqual(["a@10", "a@150"]);
  expect(await app.rerun("silent")).toMatchObject({ added: 1 });
  await app.run({ once: true });
  expect(called).toEqual([10, 150]);
});

test("onTimer is part of a job's version, and is refused after an input that never settles", () => {
  const options = { key: "device", columns: alertColumns, onEvent() {} };
  const versionOf = (more: object) => job("j", pings.process("p", { ...options, ...more })).spec.version;
  const versions = [{}, { onTimer: undefined }, { onTimer() {} }, { onTimer: (_, state) => state.delete("x") }];
  expect(new Set(versions.map(versionOf)).size).toBe(3);
  const devices = table("devices", { columns: alertColumns, key: "device", time: "at" });
  for (const input of [devices, job("copy", devices).results()])
    expect(() => job("j", input.process("p", { ...options, onTimer() {} }))).toThrow(/timers would never fire/);
});
