import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { count, job, stream, t, table, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { choosySink } from "../../engine/sinks/choosy-sink.ts";
import { findValue } from "../../find-value.ts";
import { testProject, watchingCommits } from "../../project.ts";
import { setLimits } from "../../set-limits.ts";
import {
  ann,
  eraseAnn,
  everything,
  hour,
  neverHadAnn,
  ordersBetween,
  ordersStream,
  patiently,
  shopWith,
  start,
  traces,
  withoutAnn,
} from "./shop.ts";

test("while records go on arriving, effects hear of those and of nothing that the erasure does", async () => {
  const made = await shopWith(ordersBetween(0, 30));
  const { project, orders, calls } = made;
  // They all fall in the day that Ann's last orders are in.
  const added = [];
  await project.live(async () => {
    calls.length = 0;
    let isErased = false;
    const erasing = project.another().then((app) => eraseAnn(app).finally(() => (isErased = true)));
    while (!isErased) {
      const n = 30 + added.length;
      added.push({
        n,
        email: "dee@example.com",
        address: "2 Low Road",
        sku: `sku${n % 2}`,
        items: 1,
        at: new Date(start + 10 * hour + n),
      });
      await project.app.append(orders, added.slice(-1));
      await setTimeout(100);
    }
    await erasing;
    expect(await traces(project)).toEqual([]);
    const expected = await shopWith([...withoutAnn(ordersBetween(0, 30)), ...added]);
    await patiently(() => everything(project.app, made)).toEqual(await everything(expected.project.app, expected));
    const heard = () => [...new Set(calls.flatMap(({ n }) => n ?? []))].sort((a, b) => a - b);
    await patiently(heard).toEqual(added.filter(({ items }) => items > 0).map(({ n }) => n));
  });
  expect(calls.filter(({ email }) => email !== undefined && email !== "dee@example.com")).toEqual([]);
  expect(await traces(project)).toEqual([]);
});

test("an erasure that is cut short at any commit is finished by the next, in files below the index's pages too", async () => {
  setLimits({ inlineBytesMax: 100, recentEntriesKept: 0, pageEntriesMax: 2, rootPagesMax: 1, compactionFanIn: 100 });
  const made = await shopWith(ordersBetween(0, 9));
  const { project, orders, calls } = made;
  for (let n = 9; n < 45; n += 9) {
    await project.app.append(orders, ordersBetween(n, n + 9));
    await project.run();
    await project.app.rerun("labels", { from: new Date(start + (n * hour) / 3 - hour) });
  }
  expect(project.internals.runtime.catalog.latest.all("layerPage", "labels")).not.toEqual([]);
  calls.length = 0;

  let commitsLeft = 0;
  const stop = watchingCommits((entries) => {
    if (entries.some(({ collection }) => !/^(lease|heartbeat)/.test(collection)) && commitsLeft-- <= 0)
      throw new Error("Killed.");
  });
  const app = await project.another({ faults: { catalog: stop } });
  let tries = 0;
  for (let isDone = false; !isDone; tries++) {
    commitsLeft = 3 + tries;
    isDone = await eraseAnn(app).then(
      () => true,
      (error) => void expect(error.message).toContain("Killed."),
    );
  }

  expect(tries).toBeGreaterThan(10);
  expect(await traces(project)).toEqual([]);
  expect(await everything(project.app, made)).toEqual(await neverHadAnn(45));
  await project.run();
  expect(calls).toEqual([]);
  expect((await project.app.verify()).faults).toEqual([]);
});

test("a backup whose result files an erasure has deleted is restored without the records", async () => {
  setLimits({ inlineBytesMax: 100 });
  const made = await shopWith(ordersBetween(0, 30));
  const { project, calls } = made;
  await project.app.archive({ trim: true });
  const file = join(project.root, "backup");
  await project.app.backup(file);
  expect((await eraseAnn(project.app)).backups).toHaveLength(1);
  await project.app.close();
  for (const name of ["catalog.sqlite", "catalog.sqlite-wal", "catalog.sqlite-shm"])
    rmSync(join(project.directory, name), { force: true });
  project.app = await project.another();
  calls.length = 0;

  await project.app.restore(file);
  await project.run();

  expect(await traces(project)).toEqual([]);
  expect(await everything(project.app, made)).toEqual(await neverHadAnn(30));
  expect(calls).toEqual([]);
});

test("beside a run whose sink is down, it gives up, and that run finishes it once the sink is back", async () => {
  setLimits({ erasureFailingMsMax: 300, backoffMsMax: 200 });
  const orders = ordersStream();
  const { sink, state } = choosySink(() => false);
  const project = await testProject({ jobs: [job("copies", orders, { sinks: [sink] })], threads: 1 });
  await project.app.append(orders, ordersBetween(0, 9));
  await project.live(async () => {
    await patiently(() => state.rows.size).toBe(9);
    state.beforeCommit = () => Promise.reject(new Error(`There is no room for ${ann}.`));
    await expect(eraseAnn(await project.another())).rejects.toThrow(
      /"choosy" of job "copies" has not taken its deletes/,
    );
    state.beforeCommit = async () => {};
    await patiently(() => state.rows.size).toBe(6);
    await patiently(() => traces(project)).toEqual([]);
  });
});

test("a table's row goes from the jobs that look it up, and a number is erased only where it is that column", async () => {
  const customers = table("customers", {
    columns: { id: t.int(), email: t.string(), at: t.timestamp() },
    key: "id",
    time: "at",
  });
  const visits = stream("visits", {
    columns: { id: t.int(), at: t.timestamp() },
    time: "at",
    lateness: "0s",
    archive: { keep: "12h" },
  });
  const { sink, state } = choosySink(() => false);
  const jobs = [
    job("named", visits.join("customer", customers, { on: { id: "id" } }), { sinks: [sink] }),
    job(
      "pairs",
      visits
        .window(tumbling("6h"))
        .groupBy("id")
        .aggregate(() => ({ n: count() })),
    ),
  ];
  const project = await testProject({ jobs, threads: 1 });
  const { app } = project;
  await app.append(
    customers,
    ["bob@example.com", "cy@example.com", ann].map((email, id) => ({ id, email, at: new Date(start) })),
  );
  await app.append(
    visits,
    ordersBetween(0, 48).map(({ n }) => ({ id: n % 3, at: new Date(start + n * hour) })),
  );
  await project.run();
  await app.archive({ trim: true });
  await project.run();

  await app.erase("customers", { where: { email: ann }, yes: true });
  expect(await findValue(ann, project.directory)).toEqual([]);
  expect([(await app.query("named")).length, state.rows.size]).toEqual([32, 32]);

  // Every count is 2 as well.
  await app.erase("visits", { where: { id: 2 }, yes: true });
  expect((await app.query("pairs")).map(({ id, n }) => `${id}: ${n}`)).toEqual(Array(8).fill(["0: 2", "1: 2"]).flat());
});

test("a query whose file an erasure deletes starts again, and gives the rows that are left", async () => {
  setLimits({ inlineBytesMax: 100 });
  const orders = ordersStream();
  const project = await testProject({ jobs: [job("copies", orders)], threads: 1 });
  await project.app.append(orders, ordersBetween(0, 9));
  await project.run();
  await project.reopen({ loseCache: true });
  let erasing: Promise<unknown> | undefined;
  const store = (real) => ({
    async get(key, path) {
      erasing ??= eraseAnn(project.app);
      await erasing;
      return real.get(key, path);
    },
  });

  const rows = await (await project.another({ faults: { store } })).query("copies");

  expect(rows.map(({ n }) => n)).toEqual([0, 2, 3, 5, 6, 8]);
  expect(await traces(project)).toEqual([]);
});
