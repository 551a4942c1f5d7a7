import { count, defineConfig, effect, job, t, tumbling } from "continuum-pipeline";
import { describe, expect, test } from "vitest";
import { countPerTen, eventStream, put } from "../../counting.ts";
import { runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { during, hour, hourly, readings } from "../../readings.ts";
import { daily, dayTotals, expectedDays, rollups } from "./rollups.ts";

const late = { sensor: "s0", value: 1000, at: hour(5.5) };

test.each(["tick", "push", "bulk"])("a roll-up counts each revision of a row once, by %s", async (path) => {
  const { source, withOverall } = rollups();
  const project = await testProject({ jobs: withOverall });
  const sent = [];
  for (const some of [during(0, 30), during(30, 31), [late], during(31, 50)]) {
    sent.push(...some);
    await project.app.append(source, some);
    await runBy(project, path);
    expect(await dayTotals(project.app)).toEqual(expectedDays(sent));
    expect(await project.app.query("overall")).toMatchObject([{ readings: sent.length }]);
  }
  expect(await project.app.verify()).toMatchObject({ faults: [] });
  expect(project.warnings).toEqual([]);
});

test.each(["tick", "push", "bulk"])(
  "a job with a process step follows a job that it reads beside that, by %s",
  async (path) => {
    const [events, others] = [eventStream("events"), eventStream("others")];
    const counts = job("counts", countPerTen(events));
    const ones = others.process("one", {
      key: "at",
      columns: { n: t.int() },
      onEvent: (_row, _state, emit) => emit({ n: 1 }),
    });
    const both = job("both", ones.union(counts.results().select(({ n }) => ({ n }))));
    const project = await testProject({ jobs: [counts, both] });
    await put(project.log, "others", 0, [20]);
    await put(project.log, "events", 0, [1]);
    await project.run();
    await put(project.log, "events", 0, [2, 3]);
    await runBy(project, path);
    expect(await project.app.query(both)).toMatchObject([{ n: 3 }, { n: 1 }]);
  },
);

test("a job that is added later starts from the rows that are stored", async () => {
  const { source, hours, jobs } = rollups();
  const project = await testProject({ jobs: [hours] });
  await project.app.append(source, during(0, 50));
  await project.run();
  const app = await project.another({ jobs });
  expect((await app.status()).jobs[1]).toMatchObject({ name: "daily", ranges: [{ status: "stale" }] });
  await app.run({ once: true });
  expect(await dayTotals(app)).toEqual(expectedDays(during(0, 50)));
});

test("a job that was left out of the config for many changes catches up", async () => {
  const { source, hours, jobs } = rollups();
  const project = await testProject({ jobs });
  const sent = during(0, 100);
  await project.app.append(source, sent);
  await project.run();
  const without = await project.another({ jobs: [hours] });
  for (let change = 0; change < 20; change++) {
    sent.push({ ...late, at: hour((change * 37) % 90) });
    await without.append(source, sent.slice(-1));
    await without.run({ once: true });
  }
  await project.run();
  expect(await dayTotals(project.app)).toEqual(expectedDays(sent));
});

describe("when the job above has new code", () => {
  async function afterNewCode(dayOptions = {}) {
    const first = rollups({ days: dayOptions });
    const project = await testProject({ jobs: first.withOverall });
    await project.app.append(first.source, during(0, 50));
    await project.run();
    const app = await project.another({ jobs: rollups({ least: 10, days: dayOptions }).withOverall });
    await app.run({ once: true });
    return app;
  }

  test("the job below is outdated with it, keeps its version, and says why", async () => {
    const app = await afterNewCode();
    expect((await dayTotals(app))[0]).toBe(expectedDays(during(0, 50), 0, "outdated")[0]);
    const status = (await app.status()).jobs.find(({ name }) => name === "daily");
    expect(status.currentVersion).toBe(rollups().days.spec.version);
    expect(status.ranges[0].reason).toMatch(/It reads "hourly", which is outdated there.*continuum rerun hourly/);
  });

  test("a dry run shows what would change downstream, and a real one changes that", async () => {
    const app = await afterNewCode();
    const before = await dayTotals(app);
    expect((await app.rerun("hourly", { dryRun: true })).downstream).toEqual([
      { job: "daily", added: 0, changed: 1, removed: 0, gaps: [] },
      { job: "overall", added: 0, changed: 1, removed: 0, gaps: [] },
    ]);
    expect(await dayTotals(app)).toEqual(before);
    await app.rerun("hourly");
    expect(await dayTotals(app)).toEqual(expectedDays(during(0, 50), 10));
    const kept = during(0, 50).filter(({ value }) => value >= 10);
    expect(await app.query("overall")).toMatchObject([{ readings: kept.length }]);
  });

  test("an effect below is called for a late record, and not for the re-run", async () => {
    const calls = [];
    const app = await afterNewCode({ sinks: [effect("bill", { when: "complete" }, (day) => calls.push(day.total))] });
    expect(calls).toHaveLength(2);
    await app.rerun("hourly");
    await app.run({ once: true });
    expect(calls).toHaveLength(2);
    await app.append("readings", [late]);
    await app.run({ once: true });
    expect(`${calls.slice(2)} complete`).toBe(expectedDays([...during(0, 50), late], 10)[0]);
  });
});

test("new code below recomputes only what was not complete", async () => {
  const { source, hours, jobs } = rollups();
  const project = await testProject({ jobs });
  await project.app.append(source, during(0, 50));
  await project.run();
  const app = await project.another({ jobs: [hours, daily(hours, { version: 2 })] });
  await app.run({ once: true });
  expect(await dayTotals(app)).toEqual(expectedDays(during(0, 50), 0, "outdated"));
  expect(await app.rerun("daily")).toMatchObject({ changed: 0, reads: [{ stream: "hourly", archiveRows: 50 }] });
  expect(await dayTotals(app)).toEqual(expectedDays(during(0, 50)));
});

test("status traces a hold-up through two jobs to its stream", async () => {
  const { source, withOverall } = rollups();
  const project = await testProject({ jobs: withOverall });
  await project.app.append(source, during(0, 30));
  await project.run();
  const { ranges } = (await project.app.status()).jobs.find(({ name }) => name === "overall");
  expect(ranges).toMatchObject([{ status: "provisional" }]);
  expect(ranges[0].reason).toMatch(/^It reads "daily".* It reads "hourly".* "readings" is complete only up to/);
});

test("a process step follows the retractions of the job that it reads", async () => {
  const source = readings();
  const hours = hourly(source);
  const running = hours.results().process("running", {
    columns: { soFar: t.int() },
    onEvent(row, state, emit) {
      state.set("soFar", (state.get("soFar") ?? 0) + row.readings);
      emit({ soFar: state.get("soFar") });
    },
  });
  const project = await testProject({ jobs: [hours, job("running", running)] });
  for (const [some, path, expected] of [
    [during(0, 3), "bulk", [4, 8, 12]],
    [[{ ...late, at: hour(1) }], "tick", [4, 9, 13]],
    [[{ ...late, at: hour(0) }], "push", [5, 10, 14]],
  ]) {
    await project.app.append(source, some);
    await runBy(project, path);
    expect((await project.app.query("running")).map(({ soFar }) => soFar)).toEqual(expected);
  }
});

describe("a config is refused", () => {
  const counted = (above) =>
    above
      .results()
      .window(tumbling("1d"))
      .aggregate(() => ({ n: count() }));

  test("if it lacks a job that another reads", () => {
    expect(() => defineConfig({ jobs: [rollups().days] })).toThrow(
      /Job "daily" reads the results of "hourly", which is not in the config. Add it to "jobs"/,
    );
  });

  test("if it has other code under that job's name", () => {
    expect(() => defineConfig({ jobs: [rollups().days, hourly(readings(), {}, 5)] })).toThrow(/whose code differs/);
  });

  test("if its jobs read each other in a circle", () => {
    expect(() => job("hourly", counted(rollups().days))).toThrow(/circle: "hourly" reads "daily" reads "hourly"/);
  });
});
