import { calendar, count, effect, job, stream, t, table } from "continuum-pipeline";
import { expect, test } from "vitest";
import { testProject } from "../../project.ts";
import { setLimits } from "../../set-limits.ts";
import { billing, bills, hour, send, usage, used } from "./bills.ts";

test("previous and onWithdraw follow the calls, through restarts, and not what re-runs make of the rows", async () => {
  const { calls, keys, sink } = billing();
  const project = await testProject({ jobs: [bills({ sinks: [sink] })] });
  await send(project.app, used("ann", 5), used("bob", 2));
  await project.reopen({ loseCache: true });
  await send(project.app, used("ann", 2));
  await send(project.app, used("ann", -7));
  await send(project.app, used("ann", 5));
  expect(calls.splice(0)).toEqual(["ann 5", "bob 2", "ann 7 after 5", "ann 7 withdrawn", "ann 5"]);
  expect(new Set(keys).size).toBe(5);

  // The new code doubles Ann's row, and takes Bob's away.
  const doubled = await project.another({ jobs: [bills({ sinks: [sink] }, { factor: 2, above: 4 })] });
  expect(await doubled.rerun("bills")).toMatchObject({ changed: 1, removed: 1 });
  await doubled.run({ once: true });
  expect(calls).toEqual([]);
  await send(doubled, used("ann", -5), used("bob", 1));
  expect(calls).toEqual(["ann 5 withdrawn", "bob 6 after 2"]);
});

test("rows that were held back or are history are neither previous nor withdrawn", async () => {
  const { calls, sink } = billing({ when: "complete" });
  const project = await testProject({ jobs: [bills({})] });
  await send(project.app, used("old", 1, -9), used("older", 1, -9), used("ann", 1), used("bob", 1));
  const app = await project.another({ jobs: [bills({ sinks: [sink] })] });
  await send(app, used("ann", 2), used("bob", -1), used("old", -1, -9), used("older", 1, -9));
  await app.advance(usage, hour(-1));
  await app.run({ once: true });
  await send(app, used("ann", 4));
  expect(calls).toEqual(["older 2", "ann 3", "ann 7 after 3"]);
});

test("once holds through corrections, restarts and a row's return, and its withdrawal has the row that was given", async () => {
  const [told, untold] = [billing({ once: true }), billing({ withdraws: false })];
  const project = await testProject({ jobs: [bills({ sinks: [told.sink, { ...untold.sink, name: "untold" }] })] });
  for (const cents of [5, 2, -7, 3, -3]) {
    await send(project.app, used("ann", cents));
    await project.reopen();
  }
  expect(told.calls).toEqual(["ann 5", "ann 5 withdrawn"]);
  // With no onWithdraw, an effect still takes the last row that it was given to stand.
  expect(untold.calls).toEqual(["ann 5", "ann 7 after 5", "ann 3 after 7"]);
});

test("a call that throws is the only one repeated, even by a new process and when its row has had earlier values", async () => {
  const bill = billing();
  const project = await testProject({ jobs: [bills({ sinks: [bill.sink] })] });
  project.clock.sleep = async (ms, signal) =>
    ms < 1000 ? undefined : new Promise((r) => signal?.addEventListener("abort", () => r()));
  await project.run();
  const withoutFeeding = await project.another({ jobs: [], streams: [usage] });
  for (const cents of [1, 1, -1, 2, -2]) {
    await send(withoutFeeding, used("ann", cents));
    await project.app.rerun("bills");
  }
  bill.during = (call) => call.startsWith("ann 3") && Promise.reject(new Error("down"));
  await expect(project.run()).rejects.toThrow("down");
  bill.during = () => {};
  await project.reopen();
  await project.run();
  const retried = Array(6).fill("ann 3 after 1");
  expect(bill.calls).toEqual(["ann 1", "ann 2 after 1", "ann 1 after 2", ...retried, "ann 1 after 3"]);
  expect(new Set(bill.keys.slice(3, -1)).size).toBe(1);
});

test.each(["always", "complete"] as const)(
  "when %s, a crash repeats a call with its row, previous and key, though the row has changed since",
  async (when) => {
    const bill = billing({ when });
    const project = await testProject({ jobs: [bills({ sinks: [bill.sink] })] });
    const crashing = async (...records: ReturnType<typeof used>[]) => {
      let isDead = false;
      const app = await project.another({
        faults: {
          catalog: (real) => ({
            commit: (...args) => (isDead ? Promise.reject(new Error("dead")) : real.commit(...args)),
          }),
        },
      });
      bill.during = () => {
        isDead = true;
      };
      await expect(send(app, ...records)).rejects.toThrow("dead");
      bill.during = () => {};
      await project.internals.runtime.catalog.commit((draft) => {
        for (const name of draft.ids("lease")) draft.delete("lease", name);
      });
    };
    await project.app.advance(usage, hour(-1));
    await crashing(used("ann", 5));
    await send(project.app, used("ann", 2));
    await crashing(used("ann", 1));
    await send(project.app, used("ann", -8));
    expect(bill.calls).toEqual([
      "ann 5",
      "ann 5",
      "ann 7 after 5",
      "ann 8 after 7",
      "ann 8 after 7",
      "ann 8 withdrawn",
    ]);
    expect(bill.keys.map((key) => bill.keys.indexOf(key))).toEqual([0, 0, 2, 3, 3, 5]);
  },
);

test("previous has every type of value as it was given, and null for a column that the job has gained", async () => {
  const columns = {
    big: t.bigint(),
    price: t.decimal(10, 2),
    ratio: t.float(),
    extra: t.json(),
    tags: t.list(t.struct({ name: t.string(), at: t.timestamp() })),
    at: t.timestamp(),
  };
  const things = stream("things", { columns, time: "at" });
  const refunds = stream("refunds", { columns: { big: t.bigint(), at: t.timestamp() }, time: "at" });
  const heard: object[] = [];
  const sinks = [effect("note", { onWithdraw: (row) => heard.push(row) }, (row: object) => heard.push(row))];
  const kept = things
    .join("refund", refunds, { on: { big: "big" }, within: { after: "1h" }, type: "left" })
    .where((thing) => thing.refund.big.isNull());
  const project = await testProject({ jobs: [job("kept", kept, { sinks })] });
  const at = hour(-2);
  const thing = {
    big: 2n ** 62n,
    price: "-0.50",
    ratio: 0.1,
    extra: { a: [1, "\t"] },
    tags: [{ name: '"\n', at }],
    at,
  };
  await project.app.append(things, [thing]);
  await project.run();
  const wider = kept.extend((row) => ({ again: row.ratio }));
  const app = await project.another({ jobs: [job("kept", wider, { sinks })] });
  await app.append(refunds, [{ big: thing.big, at }]);
  await app.run({ once: true });
  expect(heard[0]).toMatchObject(thing);
  expect(heard).toEqual([heard[0], { ...heard[0], again: null }]);
});

test.each([
  ["once", "always"],
  ["live", "complete"],
] as const)("run %s, a first deploy over nine days calls an effect %s only for recent rows", async (how, when) => {
  setLimits({ headOffsets: 5, liveOffsetsMax: 10 });
  const { calls, sink } = billing({ when, skipOlderThan: "90m" });
  const project = await testProject({ jobs: [bills({ sinks: [sink] })] });
  await project.app.append(
    usage,
    Array.from({ length: 9 * 24 }, (_, n) => used(`h${n - 9 * 24}`, 1, n - 9 * 24)),
  );
  await project.app.advance(usage, hour(0));
  if (how === "once") await project.run();
  else await project.live(() => expect.poll(() => calls.length, { timeout: 20_000 }).toBe(2));
  await project.run();
  // The window that began two hours ago ended within the age.
  expect(calls.splice(0).sort()).toEqual(["h-1 1", "h-2 1"]);

  project.clock.skip(24 * 3_600_000);
  await send(project.app, used("h-2", 1, -2), used("h-1", -1, -1), used("h-3", 1, -3), used("h-4", -1, -4));
  expect(calls).toEqual(["h-1 1 withdrawn", "h-2 2 after 1"]);
});

test("age goes by the day's end through another job, by a table row's own time, and never for a total of all time", async () => {
  const heard: string[] = [];
  const sinks = (name: string) => [effect("note", { skipOlderThan: "2h" }, () => heard.push(name))];
  const hourly = bills({});
  const plans = table("plans", { columns: { id: t.string(), at: t.timestamp() }, key: "id", time: "at" });
  const counted = () => ({ n: count() });
  const jobs = [
    hourly,
    job("daily", hourly.results().window(calendar("day")).aggregate(counted), { sinks: sinks("daily") }),
    job("ever", usage.groupBy("customer").aggregate(counted), { sinks: sinks("ever") }),
    job("current", plans, { sinks: sinks("current") }),
  ];
  const project = await testProject({ jobs });
  await project.app.append(
    plans,
    [-1, -9].map((n) => ({ id: `${n}`, at: hour(n) })),
  );
  await send(project.app, used("ann", 1, -20), used("ann", 1, -30));
  expect(heard.sort()).toEqual(["current", "daily", "ever"]);
});

test("bad options are refused by name", () => {
  const declare = (options: object) => () => effect("bill", options, () => {});
  expect(declare({ skipOlderThan: "soon" })).toThrow(/Effect "bill".*"skipOlderThan"/);
  expect(declare({ onWithdraw: true })).toThrow('Option "onWithdraw": expected a function');
  expect(declare({ once: "yes" })).toThrow('Option "once"');
});
