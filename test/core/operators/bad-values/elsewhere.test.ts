import { count, job, remote, sum, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { oneProcessExecutor } from "../../cluster/one-process-executor.ts";
import { eventually } from "../../deployment.ts";
import { openSite } from "../../federation/open-site.ts";
import { columnsOnly, testProject } from "../../project.ts";
import { huge, sale, sales } from "./sales.ts";

const overflowing = { qty: huge, cents: huge };
const nines = `${"9".repeat(36)}.00`;
const withTotal = sales.select((row) => ({ shop: row.shop, total: row.qty.mul(row.cents), at: row.at }));

test("shards set aside what one process would", async () => {
  const flow = sales
    .distinct({ by: "note", within: "1h" })
    .window(tumbling("1d"))
    .groupBy("shop")
    .aggregate((row) => ({ revenue: sum(row.qty.mul(row.cents)), amount: sum(row.amount) }));
  const sharded = job("job", flow, { shards: 2, freshness: [{ every: "0ms" }] });
  const project = await testProject({ jobs: [sharded], executor: oneProcessExecutor() });
  const records = [sale("a"), sale("a", overflowing), sale("b", { amount: nines }), sale("b", { amount: nines })];
  await project.live(async () => {
    await project.app.append(
      sales,
      records.map((record, at) => ({ ...record, note: String(at) })),
    );
    await eventually(() => project.app.rejects("job")).toMatchObject({ total: 2 });
    expect(await project.app.query("job")).toMatchObject([{ shop: "a", revenue: 200 }]);
    const { rejects } = await project.app.rejects("job");
    await project.app.rerun("job");
    expect((await project.app.rejects("job")).rejects).toEqual(rejects);
  });
});

test("a join's inspection leaves out the records that the job rejected", async () => {
  const joined = withTotal.join("other", sales, { on: { shop: "shop" }, within: {} });
  const project = await testProject({ jobs: [job("job", joined)] });
  await project.app.append(sales, [sale("a"), sale("b", overflowing)]);
  await project.run();
  const { joins } = await project.app.joins("job", { summary: true });
  expect(joins).toMatchObject([{ left: { matched: 1, pending: 0 }, right: { matched: 1, pending: 1 } }]);
});

test("a view counts the rows that it leaves out", async () => {
  const project = await testProject({ streams: [sales] });
  await project.app.append(sales, [sale("a", { cents: Number.MAX_SAFE_INTEGER }), sale("a"), sale("b")]);
  await project.run();
  const aggregates = { cents: { fn: "sum", column: "cents" } } as const;
  const view = await project.app.view({ stream: "sales", groupBy: ["shop"], aggregates });
  expect(await view.snapshot()).toMatchObject({ rows: [{ shop: "b", cents: 100 }], rejected: 1 });
});

test("a bad value stops neither an export nor a query over sites, and the site that left it out says so", async () => {
  const exports = [
    { name: "totals", from: withTotal, access: "public" },
    { name: "sales", from: sales, access: "public" },
  ];
  const west = await openSite({ site: { name: "west", exports } }, 0);
  await west.app.append(sales, [sale("a"), sale("b", overflowing), sale("c")]);
  await west.app.run({ once: true });

  const from = (name, columns) => remote(`west/${name}`, { columns: { ...columns, at: t.timestamp() }, time: "at" });
  const revenue = from("sales", { qty: t.int(), cents: t.int() })
    .groupBy()
    .aggregate((row) => ({ revenue: sum(row.qty.mul(row.cents)), sales: count() }));
  const east = await openSite({
    jobs: [job("copy", from("totals", { shop: t.string(), total: t.int() }))],
    site: { name: "east", peers: { west: { url: west.url } }, queries: { revenue } },
  });
  await east.app.run({ once: true });
  expect(await east.app.query("copy")).toMatchObject([{ shop: "a" }, { shop: "c" }]);
  expect(await east.app.query("west/totals")).toHaveLength(2);
  expect(west.warnings[0]).toMatch(/^Export "totals" left out 1 of its rows. In step 1 \(select\): "total" can't be/);
  expect((await east.app.query("revenue")).map(columnsOnly)).toEqual([{ revenue: 400, sales: 2 }]);
  expect(east.warnings).toEqual([expect.stringMatching(/^Query "revenue" left out 1 of its rows/)]);
});

test("a job that can't go on leaves the others of a live run at work", async () => {
  const broken = job("broken", sales.map({ n: t.int() }, (async () => ({ n: 1 })) as never));
  const project = await testProject({ jobs: [broken, job("job", withTotal)] });
  await project.app.append(sales, [sale("a")]);
  await (await project.another({ jobs: [], streams: [sales] })).run({ once: true });
  await project.live(async () => {
    await eventually(async () => (await project.app.status()).jobs[0].failures).toMatchObject([
      { message: expect.stringContaining("is async") },
    ]);
    await project.app.append(sales, [sale("b")]);
    await eventually(() => project.app.query("job")).toHaveLength(2);
  });
});
