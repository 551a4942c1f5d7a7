import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Change, SinkConnector } from "continuum-pipeline";
import { expect, test } from "vitest";
import { ContinuumError } from "../../../../core/base/errors.ts";
import { limits } from "../../../../core/base/limits.ts";
import { confirmAtOnce } from "../../confirm-at-once.ts";
import { eventually } from "../../deployment.ts";
import { type Project, testProject } from "../../project.ts";
import { choosySink } from "./choosy-sink.ts";
import { refuseInBulk } from "./refused-in-bulk.ts";
import { byShop, rejectsOf, sale, sales, setAside, totals } from "./totals.ts";

const overTen = (change: Change) => change.kind === "upsert" && Number(change.row.total) > 10;
const sinkStatus = async ({ app }: Project) => (await app.status()).jobs[0]?.sinks[0];

async function shop(options = {}) {
  const { state, sink } = choosySink(overTen);
  const project = await testProject({ jobs: [totals({ sinks: [sink], ...options })] });
  const sell = async (...records: ReturnType<typeof sale>[]) => {
    await project.app.append(sales, records);
    await project.run();
  };
  return { state, project, sell, held: () => byShop(state.rows.values()) };
}

test("a refused row is named, counted and taken out of the sink, until a version that fits or its withdrawal", async () => {
  const { project, sell, held } = await shop();
  await sell(sale("a", 1), sale("b", 5), sale("c", 20));
  await sell(sale("b", 10), sale("d", 2));
  expect(held()).toEqual({ a: 1, d: 2 });
  expect(await sinkStatus(project)).toMatchObject({ pending: 0, rejected: 2, failure: null });
  const [b] = (await project.app.query("totals")).filter((row) => row.shop === "b");
  expect((await rejectsOf(project.app))[0]).toEqual({
    id: b?._id,
    time: "2026-03-01T00:00:00.000Z",
    step: "sink choosy",
    sink: "choosy",
    reason: "Not this one.",
    record: expect.objectContaining({ shop: "b", total: 15 }),
  });
  expect(project.warnings[1]).toContain(`Sink "choosy" of job "totals" refused the row ${b?._id}`);
  expect((await project.app.rejects("totals", { from: "2026-03-01T01:00Z" })).total).toBe(0);

  await sell(sale("b", -8), sale("c", -20));
  expect([held(), await setAside(project.app)]).toEqual([{ a: 1, b: 7, d: 2 }, {}]);
});

test("of a row's changes in one delivery, the last decides whether it is set aside", async () => {
  const { state, project, sell, held } = await shop();
  await sell(sale("a", 1));
  state.beforeCommit = () => Promise.reject(new ContinuumError("invalid", { problem: "Down.", remedy: "Wait." }));
  await expect(sell(sale("a", 20), sale("b", 1))).rejects.toThrow("Down.");
  expect(await sinkStatus(project)).toMatchObject({ rejected: 0, failure: "Down. Wait." });
  state.beforeCommit = async () => {};
  await sell(sale("a", -19), sale("b", 20));
  expect([held(), await setAside(project.app)]).toEqual([{ a: 2 }, { b: 21 }]);
});

test("a retry delivers each row's current value once, with or without a live run, and even past the job's keep", async () => {
  confirmAtOnce();
  const { state, project, sell, held } = await shop({ keep: "1d" });
  await sell(sale("old", 11));
  await sell(sale("a", 20, "2026-03-05T00:00Z"), sale("b", 90, "2026-03-05T00:00Z"));
  await sell(sale("a", 5, "2026-03-05T00:00Z"));
  expect(await project.app.query("totals")).toHaveLength(2);
  expect(await project.app.retryRejects("totals")).toEqual({ accepted: 0, rejected: 3 });
  state.refuses = (change) => change.kind === "upsert" && Number(change.row.total) > 50;
  expect(await project.app.retryRejects("totals")).toEqual({ accepted: 2, rejected: 1 });

  const other = await project.another();
  await project.live(async () => {
    await project.app.append(sales, [sale("c", 1, "2026-03-05T00:00Z")]);
    await eventually(held).toHaveProperty("c");
    state.beforeCommit = () => Promise.reject(new Error("No route"));
    state.refuses = () => false;
    await expect(other.retryRejects("totals")).rejects.toThrow(/is failing: No route/);
    state.beforeCommit = async () => {};
    await eventually(() => sinkStatus(project)).toMatchObject({ rejected: 0, failure: null });
    state.refuses = overTen;
    await project.app.append(sales, [sale("d", 30, "2026-03-05T00:00Z")]);
    await eventually(() => setAside(other)).toEqual({ d: 30 });
    state.refuses = () => false;
    expect(await other.retryRejects("totals")).toEqual({ accepted: 1, rejected: 0 });
  });
  expect(state.taken.map(({ shop, total }) => `${shop} ${total}`)).toEqual(["old 11", "a 25", "c 1", "b 90", "d 30"]);
});

test("a sink that won't delete a row is said to hold it still", async () => {
  const { state, project, sell, held } = await shop();
  await sell(sale("a", 1), sale("b", 1));
  state.refuses = (change) => overTen(change) || change.kind === "delete";
  await sell(sale("a", 20), sale("b", -1));
  expect(await rejectsOf(project.app)).toMatchObject([
    { record: { total: 21 }, reason: expect.stringContaining("may hold an earlier version") },
    { record: null, reason: expect.stringContaining("has been withdrawn") },
  ]);
  state.refuses = overTen;
  expect(await project.app.retryRejects("totals")).toEqual({ accepted: 1, rejected: 1 });
  expect(held()).toEqual({});
});

test.each(["before", "after"])("a crash just %s the sink's commit loses no reject and repeats no row", async (when) => {
  const { state, project, sell, held } = await shop();
  await sell(sale("a", 20), sale("b", 1));
  let isDead = false;
  const dead = new ContinuumError("invalid", { problem: "Killed.", remedy: "" });
  const doomed = await project.another({
    faults: { catalog: (real) => ({ commit: (...given) => (isDead ? Promise.reject(dead) : real.commit(...given)) }) },
  });
  const die = () => {
    isDead = true;
    throw dead;
  };
  Object.assign(state, when === "before" ? { beforeCommit: die } : { afterCommit: die });
  await project.app.append(sales, [sale("a", -15), sale("b", 30), sale("c", 40), sale("d", 1)]);
  await expect(doomed.run({ once: true })).rejects.toThrow("Killed.");

  // The next try goes another way than the one that was cut short, unless that one was committed.
  Object.assign(state, { beforeCommit() {}, afterCommit() {}, refuses: () => false });
  project.clock.skip(60_000);
  await project.run();
  expect(await setAside(project.app)).toEqual(when === "before" ? {} : { b: 31, c: 40 });
  await project.app.retryRejects("totals");
  expect(held()).toEqual({ a: 5, b: 31, c: 40, d: 1 });
  expect(state.taken).toHaveLength(5);
});

test("a sink that is filled again starts with no rejects", async () => {
  const { state, project, sell, held } = await shop();
  await sell(sale("a", 20));
  Object.assign(state, { cursor: undefined, refuses: () => false });
  await project.run();
  expect([held(), await setAside(project.app)]).toEqual([{ a: 20 }, {}]);
});

test("a refusal that comes too late to be kept fails the delivery, and a job with no sinks has nothing to retry", async () => {
  const tardy: SinkConnector = {
    kind: "sink",
    name: "tardy",
    connect: async () => ({
      async deliver({ changes, refuse }) {
        const all = [];
        for await (const batch of changes) all.push(...batch);
        for (const change of all) refuse(change, "Too large.");
      },
      async close() {},
    }),
  };
  const project = await testProject({ jobs: [totals({ sinks: [tardy] })] });
  await project.app.append(sales, [sale("a", 1)]);
  await expect(project.run()).rejects.toThrow(/Too large.*before asking for the next/);
  const bare = await project.another({ jobs: [totals({})] });
  await expect(bare.retryRejects("totals")).rejects.toThrow("continuum rerun totals");
});

test("a list of large refused rows ends at the size of a page, and counts them all", async () => {
  const { project, sell } = await shop();
  const [longId, shortId] = ["a".repeat(limits.pageBytesMax / 2), "b"];
  await sell(sale(longId, 20), sale(shortId, 20));
  const { total, rejects } = await project.app.rejects("totals");
  expect([total, rejects.length]).toEqual([2, 1]);
});

test("many refused rows leave the catalog and the log small", () => refuseInBulk(4, 3000));

test("verify checks a sink's rejects, and they go when the sink is taken out of the config", async () => {
  const { project, sell } = await shop();
  await sell(...Array.from({ length: 1001 }, (_, at) => sale(`s${at}`, 20)));
  const folder = join(project.directory, "store/jobs/totals/sink-rejects");
  for (const name of readdirSync(folder)) writeFileSync(join(folder, name), "damaged");
  expect(JSON.stringify(await project.app.verify())).toContain("sink-rejects");
  const bare = await project.another({ jobs: [totals({})] });
  await bare.run({ once: true });
  project.clock.skip(3_600_000);
  await bare.run({ once: true });
  expect(existsSync(folder)).toBe(false);
});
