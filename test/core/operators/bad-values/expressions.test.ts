import { avg, count, defineAggregate, job, sql, sum, t, tumbling, when } from "continuum-pipeline";
import { expect, test } from "vitest";
import { eventually } from "../../deployment.ts";
import { testProject } from "../../project.ts";
import { day, huge, outcomeOf, sale, sales } from "./sales.ts";

const overflowing = { qty: huge, cents: huge };
const withTotal = sales.select((row) => ({ shop: row.shop, total: row.qty.mul(row.cents) }));

test("a product that overflows costs only its record, which is listed with its step and reason", async () => {
  const revenue = sales
    .window(tumbling("1d"))
    .groupBy("shop")
    .aggregate((row) => ({ revenue: sum(row.qty.mul(row.cents)), sales: count() }));
  const { rows, rejects } = await outcomeOf(revenue, [
    [sale("a"), sale("b")],
    [sale("a", overflowing), sale("b")],
    [sale("a"), sale("b", {}, 1)],
  ]);
  expect(rows.map(({ shop, revenue, sales }) => [shop, revenue, sales])).toEqual([
    ["a", 400, 2],
    ["b", 400, 2],
    ["b", 200, 1],
  ]);
  expect(rejects).toMatchObject([{ step: "step 1 (aggregate)", record: { shop: "a", ...overflowing } }]);
  expect(rejects[0].reason).toContain(`qty.mul(cents) overflows where qty is ${huge} and cents is ${huge}.`);
});

test("an int past 2^53 is a reject in a column, and no trouble on the way to a bigint or a float", async () => {
  const batches = [[sale("a"), sale("b", { qty: 2 ** 30, cents: 2 ** 30 })]];
  expect(await outcomeOf(withTotal, batches)).toMatchObject({
    rows: [{ shop: "a", total: 200 }],
    rejects: [{ step: "step 1 (select)", record: { shop: "b" } }],
  });
  const widened = sales
    .groupBy("shop")
    .aggregate((row) => ({ total: sum(row.qty.mul(row.cents).toBigint()), mean: avg(row.qty.mul(row.cents)) }));
  expect(await outcomeOf(widened, batches)).toMatchObject({
    rows: [{ total: 200n }, { total: 2n ** 60n, mean: 2 ** 60 }],
    rejects: [],
  });
});

const product = (row) => row.qty.mul(row.cents);

test.each([
  ["one column", (row) => ({ a: product(row).sub(product(row)) })],
  ["two columns", (row) => ({ a: product(row), b: product(row) })],
  ["two templates", (row) => ({ a: sql`${product(row)} + 1`.as(t.int()), b: sql`${product(row)} + 2`.as(t.int()) })],
])("a product that overflows is a reject though it is repeated in %s", async (_, columns) => {
  const { rows, rejects } = await outcomeOf(sales.select(columns), [
    [sale("a"), sale("b", overflowing)],
    [sale("c", overflowing)],
  ]);
  expect(rows).toHaveLength(1);
  expect(rejects).toMatchObject([{ record: { shop: "b" } }, { record: { shop: "c" } }]);
});

const others = sales.where((row) => row.shop.eq("nobody"));
const perShop = withTotal.window(tumbling("1d")).groupBy("shop");
const largest = defineAggregate({
  returns: t.int(),
  start: () => 0,
  add: (most: number, value: number) => Math.max(most, value),
  finish: (most) => most,
});

test.each([
  ["a filter drops", withTotal.where((row) => row.shop.eq("a"))],
  [
    "a filter on the group drops",
    perShop.aggregate((row) => ({ n: count(row.total) })).where((row) => row.shop.eq("a")),
  ],
  ["a condition that can itself fail drops", withTotal.where((row) => row.shop.length().add(1).eq(7))],
  ["no later step reads", withTotal.distinct({ by: "shop", within: "1s" }).select((row) => ({ shop: row.shop }))],
  [
    "a join has no partner for",
    withTotal.extend((row) => ({ key: row.shop })).join("x", others, { on: { key: "shop" }, within: {} }),
  ],
  ["is a partner of nothing", others.join("x", withTotal, { on: { shop: "shop" }, within: { after: "1h" } })],
  ["fails a condition", sales.where((row) => row.qty.mul(row.cents).gt(0))],
  ["top would order", sales.window(tumbling("1d")).top(1, { by: (row) => row.qty.mul(row.cents) })],
  [
    "an aggregate of one's own would take",
    sales.groupBy().aggregate((row) => ({ most: largest(row.qty.mul(row.cents)) })),
  ],
  ["a function would take", withTotal.filter(() => true)],
  [
    "a process step would take",
    withTotal.process("p", {
      key: "shop",
      columns: { total: t.int() },
      onEvent: ({ total }, _, emit) => emit({ total }),
    }),
  ],
])("a bad value that %s is a reject all the same", async (_, flow) => {
  const { rejects } = await outcomeOf(flow as never, [[sale("a")], [sale("b", overflowing)], [sale("a")]]);
  expect(rejects).toMatchObject([{ record: { shop: "b" } }]);
});

test("a reject goes when a late record withdraws the row that it came from", async () => {
  const first = sales.distinct({ by: "shop", within: "2d" }).select((row) => ({ total: row.qty.mul(row.cents) }));
  const { rows, rejects } = await outcomeOf(first, [[sale("a", overflowing, 1)], [sale("a")]]);
  expect([rows, rejects]).toEqual([[{ total: 200 }], []]);
});

test("a template's value is never rounded or lost to fit its type", async () => {
  const notes = ["1", "2.0", " 3", "4e2", "1.6", "oops", "1e-1", "9007199254740993"];
  const parsed = sales.select((row) => ({ n: sql`${row.note}`.as(t.int()) }));
  const { rows, rejects } = await outcomeOf(parsed, [notes.map((note) => sale("a", { note }))]);
  expect(rows.map(({ n }) => n)).toEqual([1, 2, 3, 400]);
  expect(rejects.map(({ record }) => record.note)).toEqual(notes.slice(4));
  expect(rejects[1].reason).toContain('fails, or gives no exact int, where note is "oops"');
});

test.each([
  ["a float as an int", (row) => sql`${row.qty} / 5`.as(t.int()), 1],
  ["a decimal as a bigint", (row) => sql`${row.qty} * 0.2`.as(t.bigint()), 1n],
  ["a float as a decimal", (row) => sql`${row.qty} / 50`.as(t.decimal(5, 1)), "0.1"],
  ["a list of floats", (row) => sql`[${row.qty} / 5, null]`.as(t.list(t.int())), [1, null]],
  [
    "a struct",
    (row) => sql`{n: ${row.qty} / 5, s: 'x.5'}`.as(t.struct({ n: t.int(), s: t.string() })),
    { n: 1, s: "x.5" },
  ],
  [
    "a time that may be past the year 9999",
    (row) => sql`make_date((${row.qty} * 3000 - 12974)::INT, 1, 1)`.as(t.timestamp()),
    day(0),
  ],
  ["JSON that may not be finite", (row) => sql`CASE ${row.qty} WHEN 5 THEN '[1]' ELSE '[NaN]' END`.as(t.json()), [1]],
])("%s is kept only where it is exact", async (_, value, expected) => {
  const flow = sales.select((row) => ({ value: (value as (row: unknown) => never)(row) }));
  const { rows, rejects } = await outcomeOf(flow, [[sale("a", { qty: 5 }), sale("b", { qty: 8 })]]);
  expect(rows).toEqual([{ value: expected }]);
  expect(rejects).toMatchObject([{ record: { qty: 8 } }]);
});

test.each([
  ["timezone", (row) => sql`hour(timezone(${row.note}, ${row.at}))`, /Mars\/Olympus/],
  ["AT TIME ZONE", (row) => sql`hour(${row.at} AT TIME ZONE ${row.note})`, /Mars\/Olympus/],
  ["another function", (row) => sql`hour(make_timestamptz(2026, 1, 1, 18, 0, 0, ${row.note}))`, /Unknown TimeZone/],
  ["error()", (row) => sql`CASE WHEN ${row.note} LIKE 'Asia%' THEN 9 ELSE error('no such place') END`, /no such place/],
  ["a subquery", (row) => sql`(SELECT replace(${row.note}, 'Asia/Tokyo', '9')::INT)`, /Could not convert/],
])("a bad name in the data is a reject through %s", async (_, hour, reason) => {
  const flow = sales.select((row) => ({ hour: hour(row).as(t.int()) }));
  const inZones = (...zones: string[]) => zones.map((note) => sale("a", { note }));
  const { rows, rejects } = await outcomeOf(flow, [
    inZones("Asia/Tokyo", "Mars/Olympus", "Asia/Tokyo"),
    inZones("it's\nnot", "Mars/Olympus", "Asia/Tokyo"),
  ]);
  expect(rows).toEqual(Array(3).fill({ hour: 9 }));
  expect(rejects.map(({ record }) => record.note)).toEqual(["Mars/Olympus", "it's\nnot", "Mars/Olympus"]);
  expect(rejects[0].reason).toMatch(reason);
});

test("a value that a condition steers round is no reject", async () => {
  const isNumber = (row) => row.note.matches("^[0-9]+$");
  const parsed = (row) => sql`${row.note}`.as(t.int());
  const flow = sales
    .extend((row) => ({ n: when(isNumber(row), parsed(row), 0), small: isNumber(row).not().or(parsed(row).lt(5)) }))
    .where((row) => isNumber(row).and(parsed(row).gt(1)))
    .select((row) => ({ n: row.n, small: row.small, again: parsed(row), total: row.qty.mul(row.cents) }));
  const batch = [sale("a", { note: "7" }), sale("b", { note: "oops" }), sale("c", { note: "2", ...overflowing })];
  expect(await outcomeOf(flow, [batch])).toMatchObject({
    rows: [{ n: 7, small: false, again: 7 }],
    rejects: [{ record: { note: "2" } }],
  });
});

test("a template that spreads a list into rows still does", async () => {
  const flow = sales
    .select((row) => ({ n: sql`unnest([${row.qty}, 5])`.as(t.int()) }))
    .groupBy()
    .aggregate((row) => ({ total: sum(row.n) }));
  expect((await outcomeOf(flow, [[sale("a")], [sale("b")]])).rows).toEqual([{ total: 14 }]);
});

test("a live run goes on past a bad value, and status says that the job has rejects", async () => {
  const project = await testProject({ jobs: [job("job", withTotal)] });
  await project.live(async () => {
    await project.app.append(sales, [sale("a", overflowing), sale("b", {}, 1)]);
    await eventually(() => project.app.query("job")).toMatchObject([{ shop: "b" }]);
    await eventually(() => project.app.rejects("job")).toMatchObject({ total: 1 });
  });
  expect((await project.app.status()).jobs).toMatchObject([{ threw: true }]);
  expect(project.warnings).toEqual([]);
});

test.each([
  ["an unknown function", (row) => sql`lenght(${row.note})`, /lenght does not exist/],
  ["broken syntax", (row) => sql`${row.qty} +* (`, /syntax error/i],
  ["a misspelt column", () => sql`shopp`, /shopp/],
  ["a wrong type", (row) => sql`${row.at} * 2`, /No function matches/],
  ["a type that it can't have", (row) => sql`${row.at}`.as(t.int()), /Unimplemented type for cast/],
  ["an aggregate", (row) => sql`sum(${row.qty})`, /aggregate function/],
  ["an unknown zone", (row) => sql`timezone('Mars/Olympus', ${row.at})`, /Unknown TimeZone/],
  ["a broken pattern", (row) => row.note.matches("("), /missing \)/],
])("a template with %s is refused when the project opens, by job and step", async (_, value, cause) => {
  const flow = sales.where((row) => row.qty.gt(0)).select((row) => ({ value: value(row) }));
  const error = await testProject({ jobs: [job("typo", flow)] }).catch((error) => error);
  expect(error.message).toMatch(/^Job "typo": step 2 \(select\): /);
  expect(error.message).toMatch(cause);
});
