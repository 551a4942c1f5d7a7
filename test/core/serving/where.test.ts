import { count, job, stream, t, table, tumbling } from "continuum-pipeline";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { whereOf } from "../../../app/conditions.ts";
import { Project, testProject } from "../project.ts";
import { hour } from "../readings.ts";
import { coldProcess } from "../storage/index/history.ts";

const hostile = `x' OR true --"\0=`;
const columns = {
  n: t.int(),
  note: t.string().nullable(),
  big: t.bigint().nullable(),
  price: t.decimal(10, 2).nullable(),
  ratio: t.float().nullable(),
  paid: t.boolean().nullable(),
  card: t.struct({ number: t.int(), owner: t.struct({ name: t.string() }) }).nullable(),
  tags: t.list(t.string()).nullable(),
  extra: t.json().nullable(),
  "odd.'name": t.int().nullable(),
  at: t.timestamp(),
};
const orders = stream("orders", { columns, time: "at", lateness: "0s" });
const hourly = job(
  "hourly",
  orders
    .window(tumbling("2h"))
    .groupBy("paid")
    .aggregate(() => ({ orders: count() })),
);
const records = [
  { note: "a=b", big: 9007199254740993n, price: "1.50", ratio: 0.1, paid: true, tags: ["red", "blue"] },
  { note: "", big: 9007199254740992n, price: "-0.05", ratio: 1e21, paid: false, tags: ["blue"] },
  { note: "null", card: { number: 7, owner: { name: "Ann" } }, extra: { a: { b: 5 }, to: ["x", "y"], none: null } },
  { note: hostile, paid: true, extra: "plain", "odd.'name": 3 },
  { paid: true },
  { note: "\\null" },
].map((record, n) => ({ ...record, n, at: new Date(Date.UTC(2026, 2, 1, n)) }));

describe("with records in the archive and in the log", () => {
  let project: Project;
  beforeAll(async () => {
    project = await Project.open({ jobs: [hourly] });
    await project.app.append(orders, records.slice(0, 3));
    await project.run();
    await project.app.archive();
    await project.app.append(orders, records.slice(3));
    await project.run();
  });
  afterAll(() => project.close());
  const found = async (where, more = {}) => (await project.app.query(orders, { where, ...more })).map(({ n }) => n);
  const typed = (...conditions: string[]) => found(whereOf(conditions, "--where"));

  test.each([
    [["n=03"], [3]],
    [
      ["n=1", "n=4", "n=1"],
      [1, 4],
    ],
    [["n=1", "n=4", "paid=true"], [4]],
    [["note=a=b"], [0]],
    [["note="], [1]],
    [["note=null"], [4]],
    [["note=\\null"], [2]],
    [["note=\\\\null"], [5]],
    [[`note=${hostile}`], [3]],
    [["big=9007199254740993"], [0]],
    [
      ["big=null", "big=9007199254740992"],
      [1, 2, 3, 4, 5],
    ],
    [
      ["price=1.5", "price=-0.050"],
      [0, 1],
    ],
    [
      ["ratio=0.10", "ratio=1e21"],
      [0, 1],
    ],
    [["paid=false"], [1]],
    [
      ["at=2026-03-01", "at=2026-03-01 01:00", "at=2026-03-01T03:00:00+01:00"],
      [0, 1, 2],
    ],
    [
      [`at=${Date.UTC(2026, 2, 1, 3)}`, `at=${Date.UTC(2026, 2, 1, 4) / 1000}`],
      [3, 4],
    ],
    [["card.number=7", "card.owner.name=Ann"], [2]],
    [["card=null"], [0, 1, 3, 4, 5]],
    [["tags=blue"], [0, 1]],
    [["tags.0=blue"], [1]],
    [["extra.a.b=5", "extra.to=y", "extra.to.0=x", "extra.none=null"], [2]],
    [["extra=plain"], [3]],
    [["odd.'name=3"], [3]],
    [["_status=provisional"], [5]],
  ])("%j finds %j", async (conditions, expected) => {
    expect(await typed(...conditions)).toEqual(expected);
  });

  test.each([
    ["nope=1", /no column "nope".*n, note, .*_id, _status/s],
    ["constructor=1", /no column "constructor"/],
    ["n>=1", /can.t compare with ">=".*continuum sql/s],
    ["card.nope=1", /no column "nope" in "card".*number, owner/s],
    ["card=1", /can't be compared.*"card.number"/s],
    ["n.x=1", /"n" is of type int, so it has no field "x"/],
    ["n=1.5", /"n" is of type int, and "1.5" is not.*whole number/s],
    ["n=", /"n" is of type int, and "" is not.*or null/s],
    ["price=1.505", /decimal\(10, 2\), and "1.505" is not/],
    ["paid=maybe", /true or false/],
    ["at=2026-02-30", /timestamp, and "2026-02-30" is not/],
    ["_status=done", /no status "done".*complete/s],
    ["n", /not COLUMN=VALUE/],
  ])("%s is refused", async (condition, message) => {
    await expect(async () => typed(condition)).rejects.toMatchObject({
      kind: "invalid",
      message: expect.stringMatching(message),
    });
  });

  test("a program gives values of the columns' own types", async () => {
    expect(await found({ big: 9007199254740993n, paid: true, ratio: 0.1, at: records[0].at })).toEqual([0]);
    expect(await found({ note: ["null", null], n: undefined })).toEqual([2, 4]);
    expect(await found({ n: [] })).toEqual([]);
    await expect(found({ n: { gt: 1 } })).rejects.toThrow(/not a plain value/);
    await expect(found("n=1")).rejects.toThrow(/not an object/);
  });

  test("the filter comes before the limit, and within the range", async () => {
    expect(await found({ paid: true }, { limit: 2 })).toEqual([0, 3]);
    expect(await found({ paid: true }, { from: records[1].at, limit: 1 })).toEqual([3]);
  });

  test("a job's rows are filtered by its own columns, and by _id", async () => {
    const all = await project.app.query(hourly);
    const paid = all.filter((row) => row.paid);
    expect(paid).toHaveLength(3);
    expect(await project.app.query(hourly, { where: { paid: true } })).toEqual(paid);
    expect(await project.app.query(hourly, { where: { _id: all[2]._id } })).toEqual([all[2]]);
  });
});

const priceColumns = { sku: t.string(), cents: t.int(), at: t.timestamp() };

test("only segments that may have the value are fetched, and a table is filtered after its rows are chosen", async () => {
  const sales = stream("sales", { columns: { id: t.bigint(), at: t.timestamp() }, time: "at" });
  const prices = table("prices", { columns: priceColumns, key: "sku", time: "at" });
  const project = await testProject({ streams: [sales, prices] });
  for (const [at, sku] of ["a", "a", "b"].entries()) {
    await project.app.append(sales, [{ id: BigInt(10 * at), at: hour(at) }]);
    await project.app.append(prices, [{ sku, cents: 100 * at, at: hour(at) }]);
    await project.run();
    await project.app.archive();
  }
  const { app, fetched } = await coldProcess(project);
  expect(await app.query(sales, { where: { id: "010" } })).toMatchObject([{ id: 10n }]);
  expect(fetched("segments")).toBe(1);
  expect(await app.query(prices, { where: { sku: "a" } })).toMatchObject([{ cents: 100 }]);
  expect(fetched("segments")).toBe(3);
  expect(await app.query(prices, { where: { cents: 0 } })).toEqual([]);
  expect(await app.query(prices, { where: { cents: 0 }, at: hour(0) })).toMatchObject([{ sku: "a" }]);
});

test("a truncate removes a row though its segment has only other keys", async () => {
  const decode = async (messages) => messages.map(({ value }) => JSON.parse(Buffer.from(value).toString()));
  const format = { kind: "format", identity: "changes", capturesChanges: true, decode };
  const captured = { ...priceColumns, at: t.timestamp().fromTimestamp() };
  const prices = table("prices", { columns: captured, key: "sku", time: "at", format });
  const project = await testProject({ streams: [prices] });
  const change = (kind: string, at: number, row = {}) => ({
    value: JSON.stringify({ json: JSON.stringify(row), change: { kind, at: hour(at).getTime() } }),
  });
  const first = [change("write", 0, { sku: "a", cents: 1 })];
  for (const messages of [first, [change("truncate", 1), change("write", 2, { sku: "b", cents: 2 })]]) {
    await project.log.append("prices", [messages]);
    await project.run();
    await project.app.archive();
  }
  expect(await project.app.query(prices, { where: { sku: "a" }, at: hour(0) })).toHaveLength(1);
  expect(await project.app.query(prices, { where: { sku: "a" } })).toEqual([]);
});
