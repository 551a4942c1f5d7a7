import { cpSync, rmSync } from "node:fs";
import { count, countDistinct, effect, job, sum, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { choosySink } from "../../engine/sinks/choosy-sink.ts";
import { findValue } from "../../find-value.ts";
import { columnsOnly, testProject } from "../../project.ts";
import { setLimits } from "../../set-limits.ts";
import {
  ann,
  eraseAnn,
  everything,
  neverHadAnn,
  ordersBetween,
  ordersStream,
  patiently,
  shopWith,
  start,
  traces,
  withoutAnn,
} from "./shop.ts";

test("with no run, every kind of job ends as if it never had the records, and no file holds them", async () => {
  // Files go to the store, and so into the cache, from a few rows up.
  setLimits({ inlineBytesMax: 1500 });
  const made = await shopWith(ordersBetween(0, 80));
  const { project, orders, calls } = made;
  const { app } = project;
  await app.archive();
  await app.append(orders, ordersBetween(80, 90));
  await project.run();
  const view = await app.view({ stream: "orders", groupBy: ["email"], aggregates: { n: { fn: "count" } } });
  const hers = await app.view({ stream: "orders", where: { email: ann }, aggregates: { n: { fn: "count" } } });
  await Promise.all([view.snapshot(), hers.snapshot()]);
  await project.reopen();
  await project.run();
  expect(await findValue(ann, project.directory)).toEqual(
    expect.arrayContaining(
      ["cache/objects", "cache/state", "catalog.sqlite: ", "store/jobs"].map((part) => expect.stringContaining(part)),
    ),
  );
  calls.length = 0;

  const report = await eraseAnn(await project.another());

  expect(await traces(project)).toEqual([]);
  expect(report.jobs.filter(({ recomputed, expired }) => recomputed.length > 0 && expired.length === 0)).toHaveLength(
    8,
  );
  expect(await everything(project.app, made)).toEqual(await neverHadAnn(90));
  expect((await (await project.app.view(view.id)).snapshot()).rows).toHaveLength(2);
  await expect(project.app.view(hers.id)).rejects.toThrow("There is no view");
  await project.run();
  expect(calls).toEqual([]);
  expect(await traces(project)).toEqual([]);
  expect((await project.app.verify()).faults).toEqual([]);
});

test("beside a live run, its ticks, state and views are rid of the records too, and it goes on", async () => {
  const made = await shopWith(ordersBetween(0, 70));
  const { project, orders, calls, tables } = made;
  const { app } = project;
  const view = await app.view({ stream: "orders", groupBy: ["email"], aggregates: { n: { fn: "count" } } });
  const counts = async () => (await view.snapshot()).rows.map(({ n }) => n);
  const expected = await neverHadAnn(90);
  await project.live(async () => {
    for (let n = 70; n < 86; n += 4) {
      await app.append(orders, ordersBetween(n, n + 4));
      await patiently(() => tables.labels.rows.size).toBe(n + 4);
    }
    await (await project.another()).run({ once: true });
    calls.length = 0;

    await eraseAnn(await project.another());

    expect(await traces(project)).toEqual([]);
    expect(await counts()).toEqual([29, 28]);
    expect(calls).toEqual([]);
    await app.append(orders, ordersBetween(86, 90));
    await patiently(() => everything(app, made)).toEqual(expected);
    expect(await counts()).toEqual([30, 30]);
  });
  expect(JSON.stringify(calls)).not.toContain(ann);
  expect(project.warnings).toEqual([]);
});

test("where input has expired, only rows that carry the value go, from results, saved totals and saved calls", async () => {
  const orders = ordersStream({ keep: "12h" });
  const { sink, state } = choosySink(() => false);
  const hourly = job(
    "hourly",
    orders
      .window(tumbling("1h"))
      .groupBy("email")
      .aggregate(() => ({ n: count() })),
    { sinks: [sink] },
  );
  const sinceLast = orders.process("since", {
    columns: { n: t.int(), before: t.string() },
    onEvent({ n, email }, saved, emit) {
      emit({ n, before: saved.get("buyer") ?? "" });
      saved.set("buyer", email);
    },
  });
  const jobs = [
    hourly,
    job(
      "all",
      hourly
        .results()
        .groupBy()
        .aggregate((row) => ({ n: sum(row.n) })),
    ),
    job(
      "totals",
      orders.groupBy("email").aggregate(() => ({ n: count() })),
    ),
    job(
      "buyers",
      orders.groupBy("sku").aggregate((order) => ({ buyers: countDistinct(order.email) })),
    ),
    job("since", sinceLast),
    job(
      "copies",
      orders.select((order) => ({ who: order.email, address: order.address })),
    ),
    job(
      "anonymous",
      orders.window(tumbling("1d")).aggregate(() => ({ n: count() })),
    ),
  ];
  const project = await testProject({ jobs, threads: 1 });
  const { app } = project;
  await app.append(orders, ordersBetween(0, 144));
  await project.run();
  await app.archive({ trim: true });
  await project.run();
  expect((await app.query("orders")).length).toBeLessThan(72);

  const report = await eraseAnn(app);

  expect(await traces(project)).toEqual([]);
  const rows = async (name) => (await app.query(name)).map(columnsOnly);
  expect([(await rows("hourly")).length, state.rows.size, (await rows("copies")).length]).toEqual([96, 96, 96]);
  expect(await rows("all")).toEqual([{ n: 96 }]);
  expect((await rows("totals")).map(({ n }) => n)).toEqual([48, 48]);
  expect((await rows("buyers")).map(({ buyers }) => buyers)).toEqual([2, 2]);
  const others = withoutAnn(ordersBetween(0, 144));
  expect(await rows("since")).toEqual(others.map(({ n }, at) => ({ n, before: others[at - 1]?.email ?? "" })));
  expect((await rows("anonymous"))[0].n).toBe(72);
  const of = (name) => report.jobs.find(({ job }) => job === name);
  expect(of("anonymous")).toMatchObject({ rowsDeleted: 0, expired: [{ from: new Date(start).toISOString() }] });
  expect(of("hourly").rowsDeleted).toBeGreaterThan(24);
});

test("an earlier version's rows go too, and a job that has left the config is reported", async () => {
  const orders = ordersStream();
  const byEmail = (name, width) =>
    job(
      name,
      orders
        .window(tumbling(width))
        .groupBy("email")
        .aggregate(() => ({ n: count() })),
    );
  const total = (version) =>
    job(
      "total",
      orders.window(tumbling("1d")).aggregate(() => ({ n: count() })),
      { version },
    );
  const project = await testProject({ jobs: [byEmail("counts", "1d"), byEmail("gone", "1h"), total("1")], threads: 1 });
  const late = ordersBetween(0, 150).filter(({ email, at }) => email !== ann || at.getUTCHours() === 14);
  await project.app.append(orders, late);
  await project.run();
  const app = await project.another({ jobs: [byEmail("counts", "1h"), total("2")] });
  await expect(eraseAnn(app)).rejects.toThrow(/"counts".*has other code/);
  await app.run({ once: true });

  const report = await eraseAnn(app);

  expect(await traces(project)).toEqual([]);
  expect((await app.query("total")).map(({ n }) => n)).toEqual([48, 48, 4]);
  const days = (await app.query("counts")).filter(({ _status }) => _status === "outdated");
  expect(days.map(({ n }) => n)).toEqual([24, 24, 24, 24]);
  expect(report.jobs.find(({ job }) => job === "gone")).toMatchObject({ inConfig: false, recomputed: [] });
  expect(await project.app.query("gone")).toHaveLength(100);
});

test("a sink that is down leaves the erasure to be finished, and an effect that is behind never gets the rows", async () => {
  setLimits({ attemptsMax: 1 });
  const orders = ordersStream();
  const { sink, state } = choosySink((change) => change.kind === "upsert" && change.row.n === 4);
  const calls = [];
  let isDown = false;
  const tell = effect("tell", {}, (row) => {
    if (isDown) throw new Error(`Can't tell ${row.email}.`);
    calls.push(row.n);
  });
  const project = await testProject({ jobs: [job("copies", orders, { sinks: [sink, tell] })], threads: 1 });
  const { app } = project;
  await app.append(orders, ordersBetween(0, 6));
  await project.run();
  isDown = true;
  state.beforeCommit = () => Promise.reject(new Error("The disk is full."));
  await app.append(orders, ordersBetween(7, 12));
  await expect(project.run()).rejects.toThrow();
  calls.length = 0;

  await expect(eraseAnn(app)).rejects.toMatchObject({
    kind: "unavailable",
    problem: expect.stringMatching(/"choosy".*disk is full/),
  });
  expect(await app.query("copies")).toHaveLength(7);
  state.beforeCommit = async () => {};
  await eraseAnn(app);

  expect(await traces(project)).toEqual([]);
  expect([...state.rows.values()].map(({ n }) => n)).toEqual([0, 2, 3, 5, 8, 9, 11]);
  expect((await app.rejects("copies")).total).toBe(0);
  expect(calls).toEqual([]);
  isDown = false;
  await project.run();
  expect(calls).toEqual([8, 9, 11]);
});

test("a re-run that began with the records can't bring them back, and a cache that was not in use is emptied", async () => {
  setLimits({ inlineBytesMax: 100 });
  const orders = ordersStream();
  let gate = async () => {};
  const slow = orders.mapBatches({ email: t.string() }, async (batch) =>
    gate().then(() => ({ email: batch.getChild("email") })),
  );
  const project = await testProject({ jobs: [job("slow", slow)], threads: 1 });
  const { app, directory } = project;
  await app.append(orders, ordersBetween(0, 9));
  await project.run();
  await app.archive();
  const stale = `${project.root}/stale`;
  cpSync(`${directory}/cache/objects`, stale, { recursive: true });
  let release: (() => void) | undefined;
  gate = () => {
    gate = async () => {};
    return new Promise((resolve) => {
      release = resolve;
    });
  };
  const rerun = (await project.another()).rerun("slow");
  await patiently(() => release).toBeDefined();

  await eraseAnn(app);
  release();
  await rerun;

  expect(await app.query("slow")).toHaveLength(6);
  expect(await findValue(ann, directory)).toEqual([]);
  // An open project could empty the cache before this has seen what it holds.
  await project.closeAll();
  rmSync(`${directory}/cache/scrubbed`);
  cpSync(stale, `${directory}/cache/objects`, { recursive: true });
  expect(await findValue(ann, directory)).not.toEqual([]);
  await project.another();
  expect(await findValue(ann, directory)).toEqual([]);
});
