import { rmSync } from "node:fs";
import { join } from "node:path";
import { count, job, quantile, stream, sum, t, tumbling } from "continuum-pipeline";
import { beforeEach, expect, test } from "vitest";
import { keptTooBriefly } from "../../../../core/builder/check-keep.ts";
import { layersIn } from "../../../../core/catalog/job/layers.ts";
import { savedKeyOf, savingAggregatesOf } from "../../../../core/operators/common/analysis/saved-aggregates.ts";
import { confirmAtOnce } from "../../confirm-at-once.ts";
import { afterEachCommit, eventually, pausePoint } from "../../counting.ts";
import { runBy } from "../../paths.ts";
import { type Project, testProject } from "../../project.ts";
import { setLimits } from "../../set-limits.ts";
import { brief, columns, countExpired, order, orders, send, sendAndRun, totals, totalsOf } from "./orders.ts";

beforeEach(confirmAtOnce);

/** A project in which the orders at 3 and 6 have expired, and the one at 42 has not. All are in the east. */
async function expired(jobs = [totals]): Promise<Project> {
  const project = await testProject({ jobs, streams: [orders] });
  await sendAndRun(project, [3, 6], [42]);
  expect(await countExpired(project)).toBe(2);
  return project;
}

async function deploy(project: Project, jobs, rows: number[], rollback = false) {
  const app = await project.another({ jobs });
  await send(project, rows);
  await app.run({ once: true, rollback });
  return app;
}

const reasonOf = async (app, name: string) =>
  (await app.status()).jobs.find((each) => each.name === name).ranges.find(({ status }) => status === "gap")?.reason;

test("a version that only adds a later step keeps the totals", async () => {
  const project = await expired();
  const doubled = totalsOf(orders).select((row) => ({ region: row.region, orders: row.orders, n: row.n.mul(2) }));
  const app = await deploy(project, [job("totals", doubled)], [45]);
  expect(brief(await app.query("totals"))).toEqual(["east 4 192 provisional"]);
  expect(project.warnings).toEqual([]);
});

test("what is saved outlives a new column of the stream, and a column that becomes nullable", () => {
  const keyOf = (more: object) => {
    const source = stream("orders", { columns: { ...columns, ...more }, time: "at" });
    const { plan } = job(
      "any",
      source.groupBy("region").aggregate((row) => ({ n: sum(row.n.mul(2)) })),
    ).spec;
    return savingAggregatesOf(plan).map(savedKeyOf).join();
  };
  expect(keyOf({ note: t.string().nullable() })).toBe(keyOf({ n: t.int() }));
  expect(keyOf({ n: t.float() })).not.toBe(keyOf({ n: t.int() }));
});

test("only a job that needs records beside its aggregate over all time is warned of expiry", () => {
  const beside = orders.join("total", totalsOf(orders), { on: { region: "region" }, within: { before: "forever" } });
  expect(keptTooBriefly(totals.spec)).toEqual([]);
  expect(keptTooBriefly(job("beside", beside).spec)).toEqual([expect.stringContaining('needs all of "orders"')]);
});

test("a version that changes the aggregate's input is a gap, until it is rolled back", async () => {
  const project = await expired();
  const changed = job("totals", totalsOf(orders.where((row) => row.n.gt(3))));
  const app = await deploy(project, [changed], [45]);
  expect(brief(await app.query("totals"))).toEqual(["east 3 51 gap"]);
  expect(await reasonOf(app, "totals")).toMatch(/"orders" have expired.*a version changed it.*--rollback/);
  expect(project.warnings).toEqual([expect.stringMatching(/"totals" is a gap.*--rollback/)]);
  await expect(app.rerun("totals")).rejects.toThrow(/can't be re-run.*--rollback/);
  expect(brief(await (await deploy(project, [totals], [48], true)).query("totals"))).toEqual([
    "east 5 144 provisional",
  ]);
});

test("a job that is newer than an expiry is a gap, and one that has left the config holds nothing back", async () => {
  const project = await expired();
  const app = await deploy(project, [job("newer", totalsOf(orders))], [72]);
  expect(await reasonOf(app, "newer")).toMatch(/"orders" have expired.*newer than that/);
  expect(await countExpired(project)).toBe(3);
  expect(project.warnings.at(-1)).toMatch(/"totals" had is no longer kept up/);
  await sendAndRun(project, [75]);
  expect(brief(await project.app.query(totals))).toEqual(["east 3 51 gap"]);
  expect(layersIn(project.internals.runtime.catalog.latest, "totals").map(({ table }) => table)).not.toContainEqual(
    expect.stringMatching(/^saved/),
  );
});

test("a process that lacks a job's current code expires nothing, and says so", async () => {
  const other = job(
    "other",
    orders.window(tumbling("10s")).aggregate(() => ({ n: count() })),
  );
  const project = await testProject({ jobs: [totals, other] });
  await sendAndRun(project, [3, 6]);
  const newer = job("totals", totalsOf(orders.where((row) => row.n.gt(3))));
  await project.live(async () => {
    await send(project, [9]);
    await eventually(async () => brief(await project.app.query(totals))).toEqual(["east 3 18 provisional"]);
    const app = await deploy(project, [newer, other], [42]);
    await eventually(() => project.warnings.join()).toMatch(/"orders" can't expire, since job "totals" must save them/);
    expect(await countExpired(project)).toBe(0);
    expect(brief(await app.query("totals"))).toEqual(["east 3 57 provisional"]);
  });
});

test("after any commit, the saved partials and the archive have each record once", async () => {
  const project = await testProject({ jobs: [totals] });
  await sendAndRun(project, [3, 6]);
  const seen = new Set<string>();
  const look = async () => {
    const { ranges } = (await project.app.status()).jobs[0];
    if (ranges.some(({ status }) => status === "stale")) return;
    const { added, changed, removed } = await project.app.rerun(totals, { dryRun: true });
    seen.add(`${await countExpired(project)} expired, ${added + changed + removed} differ`);
  };
  const app = await project.another({ faults: { catalog: afterEachCommit(look) } });
  await send(project, [9, 12, 42]);
  await app.run({ once: true });
  expect([...seen]).toEqual(["0 expired, 0 differ", "2 expired, 0 differ", "4 expired, 0 differ"]);
});

test("a refresh that is overtaken by the expiry of records which it lacks is done again", async () => {
  const project = await expired();
  await project.app.archive({ trim: true });
  const download = pausePoint();
  await project.reopen({ loseCache: true });
  const store = (real) => ({ get: (key, file) => download.pass().then(() => real.get(key, file)) });
  const rerun = (await project.another({ faults: { store } })).rerun(totals);
  await eventually(() => download.arrived).toBe(true);
  await sendAndRun(project, [0]);
  expect(await countExpired(project)).toBe(3);
  download.release();
  await rerun;
  await runBy(project, "push");
  expect(brief(await project.app.query(totals))).toEqual(["east 4 51 provisional"]);
});

test("large pieces are not written again at each expiry, and a lost one makes a gap", async () => {
  setLimits({ inlineBytesMax: 0 });
  const medians = job(
    "medians",
    orders.groupBy().aggregate((row) => ({ n: sum(row.n), median: quantile(row.share, 0.5) })),
  );
  const project = await testProject({ jobs: [medians] });
  const many = Array.from({ length: 4001 }, (_, at) => order(1, { share: Math.sqrt(at) }));
  const savedFiles = () =>
    layersIn(project.internals.runtime.catalog.latest, "medians")
      .filter(({ table }) => table.startsWith("saved"))
      .map(({ file }) => ("key" in file ? file.key : ""));
  await sendAndRun(project, many, [order(30, { share: 0 })]);
  const [large = ""] = savedFiles();
  await sendAndRun(project, [order(60, { share: 100 })], [order(90, { share: 0 })], [order(120, { share: 100 })]);
  expect(savedFiles()).toEqual([large, expect.any(String)]);
  await project.app.rerun(medians);
  expect(await project.app.query(medians)).toMatchObject([{ n: 4301, median: Math.sqrt(2000) }]);

  rmSync(join(project.directory, "store", large));
  await project.app.verify({ repair: true });
  expect(await project.app.query(medians)).toMatchObject([{ n: 4301, _status: "gap" }]);
});

const request = {
  stream: "orders",
  groupBy: ["region"],
  aggregates: { orders: { fn: "count" }, n: { fn: "sum", column: "n" } },
} as const;
const viewed = async ({ app }: Project, asked: object = request) =>
  brief((await (await app.view(asked)).snapshot()).rows);

test("a view has the records that came and expired while it was followed, or in no process's memory", async () => {
  const project = await testProject({ streams: [orders] });
  await sendAndRun(project, [3, 6]);
  expect(await viewed(project)).toEqual(["east 2 9 provisional"]);
  await sendAndRun(project, [42], [0]);
  expect(await viewed(project)).toEqual(["east 4 51 provisional"]);
  await project.reopen();
  await sendAndRun(project, [43], [72], [102]);
  expect(await countExpired(project)).toBe(6);
  expect(await viewed(project)).toEqual(["east 6 225 provisional", "west 1 43 provisional"]);
  expect((await project.app.verify()).faults).toEqual([]);
  expect(project.warnings).toEqual([]);
});

test("a view that is newer than an expiry is a gap, unless it starts after those records", async () => {
  const project = await expired([]);
  const later = { ...request, from: 10_000 };
  expect(await viewed(project)).toEqual(["east 1 42 gap"]);
  expect(project.warnings).toEqual([expect.stringMatching(/is a gap.*"orders" have expired.*"from"/)]);
  expect(await viewed(project, later)).toEqual(["east 1 42 provisional"]);
  await project.reopen({ loseCache: true });
  await sendAndRun(project, [72], [3]);
  expect(await viewed(project, later)).toEqual(["east 2 114 provisional"]);
});
