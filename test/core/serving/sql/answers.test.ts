import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { count, IncompleteError, job, open, stream, sum, t, table, tumbling } from "continuum-pipeline";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Project } from "../../project.ts";

const orders = stream("orders", {
  columns: {
    id: t.bigint(),
    region: t.string(),
    price: t.decimal(8, 2),
    items: t.list(t.struct({ sku: t.bigint(), n: t.int() })),
    extra: t.json().nullable(),
    at: t.timestamp(),
  },
  time: "at",
  lateness: "0s",
});
const regions = table("Regions", {
  columns: { region: t.string(), manager: t.string(), at: t.timestamp() },
  key: "region",
  time: "at",
  lateness: "0s",
});
const sales = job(
  "hourly-sales",
  orders
    .window(tumbling("1h"))
    .groupBy("region")
    .aggregate((row) => ({ orders: count(), total: sum(row.price) })),
);

const hour = (n: number): Date => new Date(Date.UTC(2026, 4, 1, n));
const order = (n: number) => ({
  id: BigInt(n),
  region: n % 2 ? "south" : "north",
  price: `${n}.50`,
  items: [{ sku: 7n, n }],
  extra: { note: "NaN, ]" },
  at: hour(n),
});

let project: Project;
const rowsOf = async (query: string) => (await project.app.sql(query)).rows;

/** Half of the orders are in the archive, and half only in the log. */
beforeAll(async () => {
  project = await Project.open({ jobs: [sales], streams: [regions] });
  await project.app.append(orders, [0, 1, 2].map(order));
  await project.run();
  await project.app.archive();
  await project.app.append(orders, [3, 4, 5].map(order));
  await project.app.append(regions, [
    { region: "north", manager: "Ann", at: hour(0) },
    { region: "south", manager: "Bo", at: hour(0) },
    { region: "north", manager: "Cy", at: hour(1) },
  ]);
  await project.run();
});
afterAll(() => project.close());

test("a stream, a table and a job have the rows that query gives", async () => {
  expect(await rowsOf("from orders order by at")).toEqual(await project.app.query(orders));
  expect(await rowsOf("from streams.regions order by at")).toEqual(await project.app.query(regions));
  expect(await rowsOf('from jobs."Hourly-Sales" order by windowStart')).toEqual(await project.app.query(sales));
});

test("they can be joined, and a CTE hides only a name that has no schema", async () => {
  const query = `with orders as (select region, sum(orders) as n from "hourly-sales" group by all)
    select manager, n, (select max(price) from streams.orders o where o.region = r.region) as top
    from orders join regions r using (region) order by manager desc; -- The end.`;
  expect(await rowsOf(query)).toEqual([
    { manager: "Cy", n: 3, top: "4.50" },
    { manager: "Bo", n: 3, top: "5.50" },
  ]);
});

test("at is a name wherever it isn't text or part of AT TIME ZONE, and times are in UTC", async () => {
  const query = `select 'at' as a, e'\\' at' as b, $x$ at$x$ as "c at", /* ' */ hour(AT) as utc,
    hour(at at /**/ time zone 'Asia/Tokyo') as tokyo from orders where at > now() - interval '100 years' and id = 1`;
  expect(await rowsOf(query)).toEqual([{ a: "at", b: "' at", "c at": " at", utc: 1, tokyo: 10 }]);
});

test("each of DuckDB's types becomes one that a column can have, and an integer is a number if it can be", async () => {
  const { columns, rows } = await project.app.sql(`select count(*) as n, sum(2) as total, 2 ** 0.5 > 1 as yes,
    9007199254740993 as large, [[9007199254740993, 1]] as nested, 1::hugeint << 70 as huge, date '2026-05-01' as day,
    timestamp '2026-05-01 01:00' as time, interval 90 minute as span, map {'a': 1} as map, (1, 'a') as pair,
    'nan'::double as nan, null as nothing, 1 as n`);
  expect(rows).toEqual([
    {
      ...{ n: 1, total: 2, yes: true, large: 9007199254740993n, nested: [[9007199254740993n, 1n]] },
      ...{ huge: String(2n ** 70n), day: "2026-05-01", time: hour(1), span: "01:30:00", map: { a: 1 } },
      ...{ pair: [1, "a"], nan: Number.NaN, nothing: null, n_1: 1 },
    },
  ]);
  expect(columns).toMatchObject({ n: "int", large: "bigint", huge: "decimal(38, 0)", time: "timestamp", map: "json" });
});

test("it says what it read that is not complete, and refuses that if it is told to", async () => {
  const { incomplete } =
    await project.app.sql(`select 1 from "hourly-sales" join orders on at = windowStart and at < '2026-05-01 02:00'
    union all select 2 from "hourly-sales"`);
  expect(incomplete).toEqual([
    { source: "hourly-sales", status: "provisional", from: hour(5).toISOString(), to: hour(6).toISOString() },
  ]);
  const early = await project.app.sql("from orders where at < '2026-05-01 05:00'", { require: "complete" });
  expect(early).toMatchObject({ rows: { length: 5 }, incomplete: [] });

  const refusal = await project.app.query(sales, { require: "complete" }).catch((error) => error);
  expect(refusal).toBeInstanceOf(IncompleteError);
  await expect(project.app.sql('from "hourly-sales"', { require: "complete" })).rejects.toEqual(refusal);
  await expect(project.app.sql("from regions", { require: "complete" })).rejects.toThrow(IncompleteError);
});

test("batches keep the query's order, and there is one even with no rows", async () => {
  const batches = [];
  for await (const { rows } of project.app.sqlBatches("select range as n from range(20000) order by n desc"))
    batches.push(rows.map(({ n }) => n));
  expect(batches.length).toBeGreaterThan(1);
  expect(batches.flat()).toEqual(Array.from({ length: 20_000 }, (_, n) => 19_999 - n));
  expect(await project.app.sql("select region from orders", { limit: 0 })).toMatchObject({
    columns: { region: "string" },
    rows: [],
  });
});

test("a project's folder may have a name that looks like a pattern", async () => {
  const app = await open({ streams: [orders] }, { root: join(project.root, "a [b]*") });
  onTestFinished(() => app.close());
  await app.append(orders, [order(1)]);
  await app.run({ once: true });
  expect((await app.sql("select region from orders")).rows).toEqual([{ region: "south" }]);
});

test("a signal stops a query that would never end, and one that waits for it, and neither leaves files", async () => {
  const { work } = project.internals.runtime.files;
  const folders = () => readdirSync(work).filter((name) => name.endsWith(".sql"));
  const stop = new AbortController();
  const endless = "with recursive r(n) as (select 1 union all select n from r) select count(*) from r";
  const outcomes = Promise.allSettled([0, 1].map(() => project.app.sql(endless, { signal: stop.signal })));
  await expect.poll(() => existsSync(work) && folders().length).toBe(1);
  stop.abort(new Error("Enough."));

  expect(await outcomes).toMatchObject([0, 1].map(() => ({ reason: { message: "Enough." } })));
  expect(folders()).toEqual([]);
  expect(await rowsOf("select 1 as n")).toEqual([{ n: 1 }]);
});

test("text and quoted names are left as they are, after a comment that has another inside it too", async () => {
  expect(await rowsOf("select /* a /* b */ it's */ 'meet at noon' as s, min(`at`) as first from orders")).toEqual([
    { s: "meet at noon", first: hour(0) },
  ]);
});

test("a sum inside a struct or a list is a number", async () => {
  expect(await rowsOf("select {'s': sum(n)} as a, [sum(n)] as b from range(4) r(n)")).toEqual([
    { a: { s: 6 }, b: [6] },
  ]);
});
