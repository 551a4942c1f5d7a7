import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { count, job, stream, t, table } from "continuum-pipeline";
import { describe, expect, test } from "vitest";
import { readTopic } from "../../../connectors/collected-records.ts";
import { runBy } from "../../paths.ts";
import { columnsOnly, testProject } from "../../project.ts";
import { at, centsOf, price, shop, tombstone } from "./prices.ts";

const { prices } = shop();
const byPrice = job(
  "by-price",
  prices.groupBy("cents").aggregate(() => ({ skus: count() })),
);

test.each(["tick", "push", "bulk"])("an aggregate follows updates and deletes, by %s", async (path) => {
  const project = await testProject({ jobs: [byPrice] });
  const counts = async () => {
    expect(await runBy(project, path)).toContain(path);
    return Object.fromEntries((await project.app.query(byPrice)).map(({ cents, skus }) => [cents, skus]));
  };
  await project.app.append(prices, [price("a", 5, "10:00"), price("b", 5, "10:00"), price("c", 7, "10:00")]);
  expect(await counts()).toEqual({ 5: 2, 7: 1 });
  await project.app.append(prices, [price("a", 7, "10:10"), price("b", 9, "09:00")]);
  expect(await counts()).toEqual({ 5: 1, 7: 2 });
  await tombstone(project, "b", "10:20");
  await project.app.append(prices, [{ ...price("c", 7, "10:20"), gone: true }]);
  expect(await counts()).toEqual({ 7: 1 });
  expect(
    (await (await project.app.view({ stream: "prices", aggregates: { n: { fn: "count" } } })).snapshot()).rows,
  ).toMatchObject([{ n: 1 }]);
});

test("query gives the current rows, or those of an earlier time, from either tier", async () => {
  const project = await testProject({ streams: [prices] });
  const { app } = project;
  await app.append(prices, [price("a", 5, "10:00"), price("b", 6, "10:05"), price("a", 7, "10:10")]);
  await tombstone(project, "b", "10:20");
  await project.run();
  for (const tier of ["log", "archive"]) {
    expect((await app.query(prices)).map(columnsOnly), tier).toEqual([{ ...price("a", 7, "10:10"), gone: null }]);
    expect(await centsOf(app, "prices", { at: at("10:05"), require: "complete" })).toEqual([5, 6]);
    expect(await centsOf(app, "prices", { at: at("10:20") })).toEqual([7]);
    await app.archive({ trim: true });
  }
  await expect(app.query(prices, { require: "complete" })).rejects.toThrow(/is provisional as it is now.*--at/);
  expect(await app.verify()).toMatchObject({ faults: [] });
});

describe.each(["tick", "bulk"])("a tombstone's key, by %s,", (path) => {
  async function idsLeft(columns, key, rows, keys) {
    const things = table("things", { columns: { ...columns, at: t.timestamp() }, key, time: "at" });
    const copy = job(
      "copy",
      things.select(({ id }) => ({ id })),
    );
    const project = await testProject({ jobs: [copy] });
    await project.app.append(
      things,
      rows.map((row) => ({ ...row, at: at("10:00") })),
    );
    for (const each of keys) await tombstone(project, each, "10:20", "things");
    await runBy(project, path);
    const { rejects } = await project.app.rejects(things);
    return [(await project.app.query(copy)).map(({ id }) => id), rejects.map(({ reason }) => reason)];
  }

  test("is the value of the one key column, as text, a JSON string or a field", async () => {
    const rows = [1, 2, 3, 4].map((id) => ({ id }));
    const keys = ["1", '"2"', '{"number":3}', "four", undefined];
    expect(await idsLeft({ id: t.int().from("number") }, "id", rows, keys)).toEqual([
      [4],
      [expect.stringMatching(/"id".*four/), expect.stringContaining("The tombstone has no key")],
    ]);
  });

  test("is all text, if that is how the column is read", async () => {
    const rows = ["{a", '"b"', "c"].map((id) => ({ id }));
    expect(await idsLeft({ id: t.string().fromKey() }, "id", rows, ["{a", '"b"'])).toEqual([["c"], []]);
  });

  test("is an object, for several key columns", async () => {
    const rows = [1, 2].map((id) => ({ id, shop: "x" }));
    const keys = ['{"shop":"x","id":1}', '{"shop":"y","id":2}', "2"];
    expect(await idsLeft({ id: t.int(), shop: t.string() }, ["shop", "id"], rows, keys)).toEqual([
      [2],
      [expect.stringContaining("not a JSON object")],
    ]);
  });
});

test("append and ingest give each version its row's key", async () => {
  const columns = { shop: t.string(), id: t.int(), at: t.timestamp() };
  const tables = [
    table("one", { columns, key: "id", time: "at" }),
    table("two", { columns, key: ["shop", "id"], time: "at" }),
  ];
  const project = await testProject({ streams: tables });
  const file = join(project.root, "things.csv");
  writeFileSync(file, "Shop;ID;At\nx;1;2026-03-01 10:00\n");
  const keys = [];
  for (const each of tables) {
    await project.app.append(each, [{ shop: "x", id: 1, at: at("10:00") }]);
    await project.app.ingest(each, file);
    keys.push(...(await readTopic(project.log, each.name)).flat().map(({ key }) => String(key)));
  }
  expect(keys).toEqual(["1", "1", '{"shop":"x","id":1}', '{"shop":"x","id":1}']);
});

test("a stream that becomes a table has its archived tombstones take effect", async () => {
  const before = stream("prices", { columns: { sku: t.string(), cents: t.int(), at: t.timestamp() }, time: "at" });
  const project = await testProject({ streams: [before] });
  await project.app.append(before, [price("a", 5, "10:00"), price("b", 6, "10:05")]);
  await tombstone(project, "a", "10:20");
  await project.run();
  await project.app.archive({ trim: true });
  await expect(project.app.query(before, { at: at("10:00") })).rejects.toThrow(/is not a table/);
  const app = await project.another({ streams: [prices] });
  await app.run({ once: true });
  expect(await centsOf(app, "prices")).toEqual([6]);
});
