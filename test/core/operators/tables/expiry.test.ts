import { count, job } from "continuum-pipeline";
import { beforeEach, expect, test } from "vitest";
import { confirmAtOnce } from "../../confirm-at-once.ts";
import { runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { setLimits } from "../../set-limits.ts";
import { tinyIndex } from "../../storage/index/history.ts";
import { at, centsOf, order, price, shop, tombstone } from "./prices.ts";

beforeEach(confirmAtOnce);

const anHour = { archive: { keep: "1h", segmentAge: "0s" } };
const versionsIn = async (app) =>
  (await app.catalog("prices", { files: true })).files.reduce((sum, { rows }) => sum + rows, 0);
const countsOf = (prices) =>
  job(
    "counts",
    prices.groupBy("cents").aggregate(() => ({ skus: count() })),
  );

/** By noon, `a` has had three prices, `b` one that is four hours old, and `c` has been deleted. */
async function sendMorning(project, prices) {
  await project.app.append(prices, [price("a", 1, "08:00"), price("b", 2, "08:00"), price("c", 3, "08:00")]);
  await project.app.append(prices, [price("a", 4, "09:00")]);
  await tombstone(project, "c", "09:30");
  await project.app.append(prices, [price("a", 5, "11:30"), price("z", 6, "12:00")]);
}

test.each(["tick", "bulk"])(
  "only replaced versions expire, and the current rows go on changing by %s",
  async (path) => {
    const { prices } = shop({ prices: anHour });
    const project = await testProject({ jobs: [countsOf(prices)] });
    const { app } = project;
    await sendMorning(project, prices);
    await project.run();
    expect(await versionsIn(app)).toBe(5);
    expect(await centsOf(app, "prices")).toEqual([2, 5, 6]);
    expect(await centsOf(app, "prices", { at: at("11:00") })).toEqual([2, 4]);
    await expect(app.query(prices, { at: at("08:30") })).rejects.toThrow(
      /before 2026-03-01T09:30:00.000Z have expired/,
    );

    // The tombstone has stayed, so a late version from before it brings nothing back.
    await app.append(prices, [price("c", 7, "08:30"), price("b", 8, "12:01")]);
    await runBy(project, path);
    expect(await app.query("counts")).toMatchObject([5, 6, 8].map((cents) => ({ cents, _status: "provisional" })));
    expect((await app.status()).jobs[0].ranges).toMatchObject([{ reason: expect.stringMatching(/^Any row of table/) }]);
    expect(await app.rerun("counts")).toMatchObject({ added: 0, changed: 0, removed: 0 });
    expect(await app.verify()).toMatchObject({ faults: [] });
    expect(project.warnings).toEqual([]);
  },
);

test("a version stays for as long as an order that uses it is kept, and a later order than that is a gap", async () => {
  const { prices, orders, priced } = shop({ prices: anHour, orders: { archive: { keep: "5h", segmentAge: "0s" } } });
  const project = await testProject({ jobs: [priced] });
  const { app } = project;
  await sendMorning(project, prices);
  await app.append(orders, [order("a", "08:30")]);
  await project.run();
  await app.append(orders, [order("a", "10:00")]);
  await project.run();
  expect(await versionsIn(app)).toBe(7);
  expect(await app.rerun(priced)).toMatchObject({ changed: 0 });

  // The first order expires, and with it the need for the prices of 08:00.
  await app.append(orders, [order("a", "14:00")]);
  await project.run();
  await project.run();
  expect(await versionsIn(app)).toBe(5);
  expect(await app.rerun(priced, { from: at("09:30") })).toMatchObject({ changed: 0 });
  expect(await centsOf(app)).toEqual([1, 4, 5]);

  await app.append(orders, [order("a", "08:45")]);
  await project.run();
  const { ranges } = (await app.status()).jobs[0];
  expect(ranges.find(({ from }) => from === at("08:45").toISOString())).toMatchObject({ status: "gap" });
});

test("a job that was away while its rows' versions expired retracts those rows", async () => {
  const { prices } = shop({ prices: anHour });
  const project = await testProject({ jobs: [countsOf(prices)] });
  await project.app.append(prices, [price("a", 1, "08:00")]);
  await project.run();
  const without = await project.another({ jobs: [], streams: [prices] });
  await without.append(prices, [price("a", 4, "09:00"), price("z", 6, "12:00")]);
  await without.run({ once: true });
  expect(await versionsIn(without)).toBe(2);
  await project.reopen({ loseCache: true });
  await runBy(project, "push");
  expect(await centsOf(project.app, "counts")).toEqual([4, 6]);
});

test("versions expire from segments that are in the index", async () => {
  setLimits(tinyIndex);
  const { prices } = shop({ prices: anHour });
  const project = await testProject({ streams: [prices] });
  for (let minute = 0; minute < 8; minute++) {
    await project.app.append(prices, [price("a", minute, `08:0${minute}`), price(`k${minute}`, 0, `08:0${minute}`)]);
    await project.run();
  }
  expect(project.internals.runtime.catalog.latest.all("segmentPage", "prices")).not.toEqual([]);
  await project.app.append(prices, [price("z", 9, "12:00")]);
  await project.run();
  expect(await versionsIn(project.app)).toBe(10);
  expect(await centsOf(project.app, "prices")).toEqual([0, 0, 0, 0, 0, 0, 0, 7, 0, 9]);
  expect(await project.app.verify()).toMatchObject({ faults: [] });
});
