import { gzipSync } from "node:zlib";
import { calendar, count, type DiffOptions, job, sum } from "continuum-pipeline";
import { expect, test } from "vitest";
import { describeDiff } from "../../../../app/cli/wording/diff.ts";
import { readPlainCsv } from "../../../../core/admin/diff/plain-csv.ts";
import { readPlainParquet } from "../../../../core/admin/diff/plain-parquet.ts";
import { planDiff } from "../../../../core/admin/diff/plan-diff.ts";
import { allTime } from "../../../../core/base/time/ranges.ts";
import { daily, day, orders, sales, sharedProject, summary } from "./sales.ts";

const inBerlin = (unit: "day" | "month") =>
  job(
    `berlin-${unit}`,
    orders.window(calendar(unit, { zone: "Europe/Berlin" })).aggregate(() => ({ orders: count() })),
  );
const overall = job(
  "overall",
  orders.groupBy().aggregate((order) => ({ total: sum(order.amount) })),
);
const shared = sharedProject([daily, inBerlin("day"), inBerlin("month"), overall, job("each", orders)], ({ app }) =>
  app.append(orders, sales),
);

const columns = { windowStart: "day" };
const diff = (text: string | Uint8Array, options?: DiffOptions, name = "daily") =>
  shared.project.app.diff(name, shared.file(text), { columns, ...options });

const nightly = `day,shop,orders,total
2026-03-01,north,2,12.5
2026-03-01,south,1,7
2026-03-02,north,1.0,1200.100
2026-03-13,south,1,3.00
`;
const agrees = { same: true, unchanged: 4, rows: [] };

test("the report has counts by column and by day, the rows, the unsettled ranges and the other columns", async () => {
  const report = await diff(`Day,SHOP,orders,total,run
2026-03-13,south,2,4,x
2026-03-01,north,2,12.51,x
2026-03-02,north,1,1200.1,x
2026-03-02,west,1,1,x
`);
  const after = { windowStart: day(1), windowEnd: day(2), shop: "north", orders: 2, total: "12.50", mean: 6.25 };
  expect(report).toMatchObject({
    same: false,
    unchanged: 1,
    added: 1,
    changed: 2,
    removed: 1,
    key: ["windowStart", "shop"],
    compared: ["orders", "total"],
    onlyInJob: ["windowEnd", "mean"],
    onlyInOther: ["run"],
    byColumn: [
      { column: "orders", changed: 1 },
      { column: "total", changed: 2 },
    ],
    byDay: [
      { day: "2026-03-01", added: 1, changed: 1, removed: 0 },
      { day: "2026-03-02", added: 0, changed: 0, removed: 1 },
      { day: "2026-03-13", added: 0, changed: 1, removed: 0 },
    ],
    unsettled: [{ from: day(13).toISOString(), status: "provisional", differences: 1 }],
  });
  const before = { windowStart: day(1), shop: "north", orders: 2, total: "12.51" };
  expect(report.rows[0]).toEqual({ change: "changed", before, after, columns: ["total"], status: "complete" });
  expect(summary(report)).toEqual(["changed north total", "added south", "removed west", "changed south orders total"]);
  expect(describeDiff(report)).toMatch(/may still change: 1 of 4 differences.*By column.*By day.*12\.51 → 12\.50/s);
});

test("a file agrees however its values are spelt", async () => {
  const german =
    "Umsatz März\n\nDay;Shop;Orders;Total\r\n1.3.2026;north;2;12,50\r\n01.03.2026;south;1;7\r\n;;;\r\n2.3.2026;north;1;1.200,10\r\n13.3.2026;south;1;3\r\n";
  const objects = nightly
    .trim()
    .split("\n")
    .slice(1)
    .map((line) => line.split(","))
    .map(([day, shop, orders, total]) => ({ day, shop, orders: Number(orders), total: Number(total) }));
  const lines = objects.map((row) => JSON.stringify(row)).join("\n");
  for (const file of [
    nightly,
    gzipSync(nightly),
    Buffer.from(german, "utf16le"),
    lines,
    JSON.stringify(objects, null, 2),
  ])
    expect(await diff(file)).toMatchObject(agrees);

  const csv = `read_csv('${shared.file(nightly)}')`;
  for (const types of [
    "day, total::DOUBLE AS total",
    "day::VARCHAR AS day, total::VARCHAR AS total",
    "day::TIMESTAMP AS day, total::DECIMAL(9, 3) AS total",
  ]) {
    const file = await shared.parquet(`SELECT shop, orders, ${types} FROM ${csv}`);
    expect(await shared.project.app.diff(daily, file, { columns })).toMatchObject(agrees);
  }
  const folder = await shared.parquet(`FROM ${csv}`, ", PARTITION_BY day");
  expect(await shared.project.app.diff(daily, folder, { columns })).toMatchObject(agrees);
});

test("the quick readers take what programs write, and give what the other reader does", async () => {
  const text = `\ufeffday,"shop",orders,total,mean\r
2026-03-01T00:00:00.000Z,north,2.0,12.499999999,6.25e0\r
2026-03-01 00:00:00+00,"south",NULL,,nan\r
\r
2026-03-02T01:00:00+01:00,north,1.5,+1200.1,1200.1\r
1773360000,"so""uth, ",1,3e0,-inf\r
`;
  const path = shared.file(text);
  const parquet = await shared.parquet(`FROM read_csv('${shared.file(nightly)}')`);
  const plan = planDiff(daily.spec, allTime, { columns });
  const file = { name: "old", folders: [], fetch: async () => path };
  await shared.project.internals.task("reading", undefined, async (task) => {
    expect(await readPlainCsv(task, plan, file, path, {})).toBeDefined();
    expect(await readPlainParquet(task, plan, file, parquet)).toBeDefined();
  });
  const quick = await shared.project.app.diff(daily, path, { columns });
  expect(quick).toEqual(await shared.project.app.diff(daily, path, { columns, encoding: "utf-8" }));
  expect(quick.rows.map(({ before }) => before && [before.orders, before.total, before.mean])).toEqual([
    [2, "12.499999999", 6.25],
    [null, null, "nan"],
    ["1.5", "1200.10", 1200.1],
    [1, "3.00", "-inf"],
    null,
  ]);
});

test("the tolerance is exact at its edge, takes a number that doesn't fit, and never takes a null or a NaN", async () => {
  const text = `day,shop,total,mean
2026-03-01,north,12.51,6.24
2026-03-01,south,6.999999999,NaN
2026-03-02,north,1200.12,1200.11
2026-03-13,south,,3.02
`;
  expect(summary(await diff(text, { tolerance: 0.01 }))).toEqual([
    "changed south mean",
    "changed north total",
    "changed south total mean",
  ]);
  expect(describeDiff(await diff(nightly.replace("12.5", "12.500000000000002")))).toContain(
    "only in their last digits",
  );
  const large = await diff(nightly.replace("12.5", "123456789012345678901.5"));
  expect(large.rows).toMatchObject([{ before: { total: "123456789012345678901.50" } }]);
  await expect(diff(text, { tolerance: -1 })).rejects.toThrow("The tolerance is -1.");
});

test("a value that can't be read costs only its row, is reported, and is in every range", async () => {
  const text = `${nightly.replace("12.5", "#REF!")}Total,,5,1222.60\nTotal,,5,1222.60\n2026-03-04,a,b,c,d\n`;
  const report = await diff(text, { to: day(2), tolerance: 1e9 });
  expect(report).toMatchObject({ unchanged: 1, changed: 1, removed: 2, unreadable: 3 });
  expect(report.rows.map(({ before }) => [before?.windowStart, before?.total])).toEqual([
    [day(1), "#REF!"],
    ["Total", "1222.60"],
    ["Total", "1222.60"],
  ]);
  expect(describeDiff(report)).toContain('line 2: Column "total" is decimal(38, 2), and "#REF!" is not.');
  expect(await diff(text, { from: day(20) })).toMatchObject({ removed: 2, unreadable: 2 });
  expect((await diff(text)).problems.at(-1)?.reason).toContain("It has 5 cells");
  const json = await diff('{"day":"2026-03-01","shop":"north","orders":2}\n{"day":', { to: day(2) });
  expect(json).toMatchObject({ unchanged: 1, problems: [{ reason: "It is not a JSON object." }] });
});

test("a key that repeats, is missing or can't be read is refused, with examples", async () => {
  const repeats = '2 rows have windowStart "2026-03-01T00:00:00.000Z", shop';
  await expect(diff(`${nightly}2026-03-01,south,1,7\n`)).rejects.toThrow(`${repeats} "south"`);
  await expect(diff(`${nightly}2026-03-01,west,1,7\n2026-03-01,west,1,7\n`)).rejects.toThrow(`${repeats} "west"`);
  await expect(diff(nightly, { key: "shop" })).rejects.toThrow('repeats in "daily": 2 rows have shop "north"');
  await expect(diff(`${nightly}2026-03-05,,1,7\n`)).rejects.toThrow(/missing in a row of .*line 6 has .* shop null/);
  await expect(diff(nightly, { columns: {} })).rejects.toThrow(
    /no column "windowStart".*"day".*--column windowStart=NAME/,
  );
  await expect(diff(nightly, { columns: { day: "windowStart" } })).rejects.toThrow("Put the job's name first");
  await expect(diff(nightly, { columns: { windowStart: "date" } })).rejects.toThrow('no column "date"');
  await expect(diff("day,shop\nMonday,north\n")).rejects.toThrow(/No row .* "Monday" is not/);
});

test("sides that share no value are refused, unless one has only keys", async () => {
  const refusal = /"daily" has "orders", "total", "mean", and .* has "amount".*--column orders=NAME/s;
  await expect(diff("day,shop,amount\n2026-03-01,north,99\n")).rejects.toThrow(refusal);
  await expect(diff("day,windowEnd,shop,amount\n2026-03-01,2026-03-02,north,99\n")).rejects.toThrow(refusal);
  expect(await diff("day,shop\n2026-03-02,north\n", { from: day(2), to: day(3) })).toMatchObject({
    same: true,
    compared: [],
    range: { from: day(2).toISOString(), to: day(3).toISOString() },
    notes: [],
  });
});

test("a doubtful date or number is refused until an option settles it", async () => {
  const text = "day;shop;total\n01/03/2026;south;7.000\n";
  await expect(diff(text)).rejects.toThrow("--decimal point");
  await expect(diff(text, { decimal: "point" })).rejects.toThrow('--time-format "%d/%m/%Y"');
  expect(await diff(text, { decimal: "point", timeFormat: "%d/%m/%Y" })).toMatchObject({ unchanged: 1, removed: 0 });
  const iso = text.replace("01/03/2026", "2026-03-01");
  await expect(diff(iso)).rejects.toThrow("--decimal point");
});

test("a day or a month names a calendar window in its own zone", async () => {
  const days = "day,orders\n2026-03-01,2\n2026-03-01T23:00:00Z,2\n2026-03-13 00:00:00,5\n";
  for (const options of [{}, { encoding: "utf-8" }])
    expect(await diff(days, options, "berlin-day")).toMatchObject({
      unchanged: 2,
      byDay: [{ day: "2026-03-13", changed: 1 }],
    });
  const dates = await shared.parquet("SELECT DATE '2026-03-01' AS day, 5 AS orders");
  expect(await shared.project.app.diff("berlin-month", dates, { columns })).toMatchObject({ same: true });
  expect(await diff("day,orders\n2026-03,5\n", {}, "berlin-month")).toMatchObject({ same: true });
  for (const options of [{}, { encoding: "utf-8" }]) {
    const report = await diff("day,orders\nMar-26,5\n", { ...options, timeFormat: "%b-%y" }, "berlin-month");
    expect(report).toMatchObject({ same: true, unchanged: 1, range: null });
  }
  await expect(diff(nightly, { timeFormat: "%d %b" })).rejects.toThrow("lacks a year or a month");
  const shifted = await diff("day,orders\n2026-03,5\n", { from: "2026-02-01", to: "2026-03-01" }, "berlin-month");
  expect(describeDiff(shifted)).toContain("from 2026-02-28T23:00:00.000Z up to 2026-03-31T22:00:00.000Z.");
  expect(shifted.notes).toEqual([
    expect.stringMatching(/^--from .* left out.* 2026-01-31T23:00:00.000Z and 2026-02-28T23:00:00.000Z/),
    expect.stringMatching(/^--to .* compared whole.* 2026-02-28T23:00:00.000Z and 2026-03-31T22:00:00.000Z/),
  ]);
  expect(await diff("day,orders\n2026-03,5\n", { zone: "UTC" }, "berlin-month")).toMatchObject({
    added: 1,
    removed: 1,
  });
});

test("a job with no window has one row, and a job with no groups needs a key", async () => {
  const none = { columns: {} };
  expect(await diff("total\n1222.6\n", none, "overall")).toMatchObject({ same: true, unchanged: 1 });
  expect(await diff("total\n1\n", none, "overall")).toMatchObject({ changed: 1, byDay: [{ day: null }] });
  await expect(diff("total\n1\n2\n", none, "overall")).rejects.toThrow(/gives one row, but .* has 2/);

  const amounts = "id,amount\n1,10\n2,2.4\n9,1\n";
  await expect(diff(amounts, none, "each")).rejects.toThrow("Give --key");
  const report = await diff(amounts, { ...none, key: "id", to: "2026-03-01T12:00Z" }, "each");
  expect(summary(report, "id")).toEqual(["changed 2 amount", "removed 9"]);
  expect(report.notes).toEqual([expect.stringContaining("the range limits only the job's rows")]);
});

test("an empty file has no rows", async () => {
  for (const text of ["", "[]", "day,shop,total\n"]) expect(await diff(text)).toMatchObject({ same: false, added: 4 });
  expect(describeDiff(await diff("", { from: day(20) }))).toContain("has any rows to compare");
  await expect(shared.project.app.diff(daily, "dialy")).rejects.toThrow('no job or file called "dialy"');
});
