import { job, stream, t, table } from "continuum-pipeline";
import { describe, expect, test } from "vitest";
import { runBy, withLimits } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { centsOf, order, price, shop, tombstone } from "./prices.ts";

describe.each(["tick", "push", "bulk"])("by %s", (path) => {
  async function started() {
    const { prices, orders, priced } = shop();
    const project = await testProject({ jobs: [priced] });
    const send = async (source, ...rows) => {
      await project.app.append(source, rows);
      expect(await runBy(project, path)).toContain(path);
    };
    await project.app.append(prices, [price("a", 500, "10:00")]);
    await project.run();
    return { project, prices, orders, send };
  }

  test("an order has the price of its own time, and none after a tombstone", async () => {
    const { project, prices, orders, send } = await started();
    await tombstone(project, "a", "10:20");
    await project.app.append(prices, [price("a", 700, "10:40"), { ...price("a", 0, "10:50"), gone: true }]);
    const times = ["09:59", "10:00", "10:19", "10:30", "10:40", "10:55"];
    await send(orders, ...times.map((time) => order("a", time)));
    expect(await centsOf(project.app)).toEqual([null, 500, 500, null, 700, null]);
    expect(await project.app.rerun("priced")).toMatchObject({ added: 0, changed: 0, removed: 0 });
  });

  test("a late version repairs the orders up to the next one, and the later of two at one time wins", async () => {
    const { project, prices, orders, send } = await started();
    await project.app.append(prices, [price("a", 700, "10:40")]);
    await send(orders, order("a", "10:05"), order("a", "10:30"), order("a", "10:45"));
    await send(prices, price("a", 600, "10:10"), price("a", 650, "10:10"));
    expect(await centsOf(project.app)).toEqual([500, 650, 700]);
  });

  test("an order from before the versions that are in memory still finds its own", async () => {
    await withLimits({ lookupVersions: 1, lookupLookBackMs: 0 }, async () => {
      const { project, prices, orders, send } = await started();
      await project.app.append(
        prices,
        [1, 2, 3, 4, 5].map((minute) => price("a", minute, `10:0${minute}`)),
      );
      await send(orders, order("a", "10:09"));
      await send(orders, order("a", "10:02:30"));
      await send(prices, price("a", 99, "10:02:10"));
      expect(await centsOf(project.app)).toEqual([99, 5]);
    });
  });
});

test("joins explains each miss, and waits while the table may still change", async () => {
  const { prices, orders, priced } = shop();
  const project = await testProject({ jobs: [priced] });
  await project.app.append(prices, [price("a", 500, "10:00"), price("b", 1, "11:00")]);
  await tombstone(project, "a", "10:20");
  const times = ["09:00", "10:10", "10:30", "11:30"];
  await project.app.append(orders, [...times.map((time) => order("a", time)), order(null, "10:31")]);
  await project.run();
  const deleted = "deleted at 2026-03-01T10:20:00.000Z";
  expect((await project.app.joins(priced)).records.map(({ state, miss }) => [state, miss])).toEqual([
    ["expired", "not yet created"],
    ["expired", deleted],
    ["expired", "no key"],
    ["pending", deleted],
  ]);
  const { records } = await project.app.joins(priced, { key: "a" });
  expect(records.map(({ partners, miss }) => miss ?? partners.length)).toEqual([
    "not yet created",
    1,
    deleted,
    deleted,
  ]);
  expect(await project.app.joins(priced, { summary: true })).toMatchObject({
    joins: [{ table: "prices", left: { matched: 1, pending: 1, expired: 3 } }],
  });
  expect((await project.app.query(priced)).map(({ _status }) => _status).slice(-2)).toEqual([
    "complete",
    "provisional",
  ]);
});

describe("a table or a lookup is refused", () => {
  const { prices, orders } = shop();
  const columns = { id: t.int(), note: t.string().nullable(), at: t.timestamp() };
  const captured = { kind: "format", identity: "changes", capturesChanges: true, decode: async () => [] };

  test.each([
    [() => table("t", { columns, time: "at" }), /Option "key"/],
    [() => table("t", { columns, time: "at", key: "note" }), /"note" can't be in the key/],
    [() => table("t", { columns, time: "at", key: "id", deleted: (row) => row.id.mul(2).gt(1) }), /can fail/],
    [() => table("t", { columns, time: "at", key: "id", recovery: { skipOlderThan: "1h" } }), /may be current/],
    [() => stream("s", { columns, time: "at", format: captured }), /Declare it with table/],
    [() => job("j", orders.join("p", prices, { on: { at: "at" } })), /must name the table's key, which is "sku"/],
    [() => job("j", orders.join("p", prices, { on: { sku: "sku" }, within: { after: "1h" } })), /as of the left row/],
    [
      () =>
        job(
          "j",
          orders.join(
            "p",
            prices.where((p) => p.cents.gt(0)),
            { on: { sku: "sku" } },
          ),
        ),
      /Join the table itself/,
    ],
  ])("with its cause: %#", (build, message) => {
    expect(build).toThrow(message);
  });
});
