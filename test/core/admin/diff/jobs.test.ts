import { count, job, stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { encodeRows } from "../../../../app/cli/output/rows.ts";
import { compareRows } from "../../../../core/engine/compare/compare-rows.ts";
import { joinParts } from "../../../../core/engine/compare/join-parts.ts";
import { differsExactly } from "../../../../core/engine/compare/pair-rows.ts";
import { MemoryBudget } from "../../../../core/storage/memory-budget.ts";
import { daily, dailyOf, day, orders, sales, sharedProject, summary } from "./sales.ts";

const large = job("large", dailyOf(orders.where((order) => order.amount.gt(5))));
const retyped = job(
  "retyped",
  dailyOf(orders).select((row) => ({
    day: row.windowStart,
    shop: row.shop,
    orders: row.orders.toText(),
    total: row.total.toFloat(),
    mean: row.shop,
  })),
);

const notes = stream("notes", {
  columns: {
    id: t.bigint(),
    text: t.string().nullable(),
    status: t.boolean().nullable(),
    scores: t.list(t.float()),
    detail: t.struct({ price: t.decimal(6, 2), at: t.timestamp().nullable() }).nullable(),
    extra: t.json(),
    at: t.timestamp(),
  },
  time: "at",
});
const texts = [null, "", "=1+1", "'=2", "-x", "a\r\nb", 'say "hi", then', "NULL", " padded ", "'; DROP TABLE x; --"];
const noted = texts.map((text, at) => ({
  id: 2n ** 60n + BigInt(at),
  text,
  status: at % 2 ? null : at > 4,
  scores: [at, 0.1],
  detail: at % 3 ? { price: "-1.50", at: day(1) } : null,
  extra: { b: at, a: [null] },
  at: day(1),
}));
const byText = job(
  "by-text",
  notes.groupBy("text").aggregate(() => ({ notes: count() })),
);

const jobs = [daily, large, retyped, job("copy", notes), job("second-copy", notes), byText];
const shared = sharedProject(jobs, async ({ app }) => {
  await app.append(orders, sales);
  await app.append(notes, noted);
});

test("two jobs are compared by window and group, in a range, and before is the other's", async () => {
  const { app } = shared.project;
  const report = await app.diff(large, daily);
  expect(summary(report)).toEqual(["changed north orders total mean", "removed south"]);
  expect(report.rows).toMatchObject([
    { before: { total: "12.50" }, after: { total: "10.00" }, status: "complete" },
    { before: { total: "3.00" }, after: null, status: "provisional" },
  ]);
  expect(await app.diff("large", "daily", { from: day(2), to: day(13) })).toMatchObject({ same: true, unchanged: 1 });
  await expect(app.diff("copy", "second-copy")).rejects.toThrow("--key _id");
  expect(await app.diff("copy", "second-copy", { key: "_id" })).toMatchObject({ same: true, unchanged: texts.length });
});

test("differences with a job that has not caught up are unsettled", async () => {
  const app = await shared.project.another({ jobs: [daily, job("new", dailyOf(orders))] });
  const { added, unsettled } = await app.diff("daily", "new");
  expect(added).toBe(4);
  expect(new Set(unsettled.map(({ status }) => status))).toEqual(new Set(["stale"]));
  expect(unsettled.reduce((sum, { differences }) => sum + differences, 0)).toBe(4);
});

test("a column of another type is compared by its value, either way round", async () => {
  const { app } = shared.project;
  const report = await app.diff(daily, retyped, { columns: { windowStart: "day" } });
  expect(report).toMatchObject({ byColumn: [{ column: "mean", changed: 4 }], unreadable: 4, onlyInJob: ["windowEnd"] });
  expect(report.problems[0]?.reason).toBe('Column "mean" is float, and "north" is not.');
  const reversed = await app.diff(retyped, daily, { columns: { day: "windowStart" } });
  expect(reversed).toMatchObject({ key: ["day", "shop"], byColumn: [{ column: "mean", changed: 4 }], unreadable: 0 });
});

test.each(["csv", "json", "jsonl", "parquet"] as const)("a job agrees with its own export as %s", async (format) => {
  const { app } = shared.project;
  for (const [name, key] of [
    ["copy", "id"],
    ["by-text", undefined],
  ] as const) {
    let text = "";
    if (format !== "parquet")
      for await (const chunk of encodeRows(app.queryBatches(name), { format, columns: [], formulaGuard: true }))
        text += chunk;
    const file = shared.file(text);
    if (format === "parquet") await app.queryToParquet(name, file);
    const report = await app.diff(name, file, { key });
    expect(report).toMatchObject({ rows: [], unchanged: texts.length, onlyInJob: [], onlyInOther: [] });
  }
});

test("nested values are compared item by item, and JSON whatever the order of its fields", async () => {
  const line = (at: number, changes: object): string =>
    JSON.stringify({ ...noted[at], id: String(noted[at]?.id), extra: { a: [null], b: at }, ...changes });
  const lines = [
    line(0, { scores: [0.001, 0.1], text: "" }),
    line(1, { scores: [1], detail: { price: -1.49, at: day(1) } }),
    line(2, { detail: { price: -1.5, at: null }, extra: {} }),
  ];
  const report = await shared.project.app.diff("copy", shared.file(lines.join("\n")), { key: "id", tolerance: 0.01 });
  expect(report.rows.slice(0, 3).map(({ columns }) => columns)).toEqual([["text"], ["scores"], ["detail", "extra"]]);
});

test("a join in parts gives what one join does, whether it is divided by ranges or by hashes", async () => {
  const columns = { k: t.int().type, name: t.string().type, n: t.int().type };
  const side = (from: number, step: number) => ({
    columns,
    rows: `(SELECT nullif(i, 50) AS k, k::VARCHAR AS name, i // ${step} AS n, 0::BIGINT AS _time
      FROM range(${from}, ${from + 100}) r(i))`,
  });
  await shared.project.internals.task("comparing", undefined, async ({ sql }) => {
    for (const [key, sign] of [
      ["k", ">="],
      ["name", "hash"],
    ] as const) {
      const sides = { before: side(0, 1), after: side(5, 2), key: [key], differs: differsExactly(["n"]) };
      const whole = await compareRows(sql, sides, {});
      expect(whole.comparison).toMatchObject({ added: 5, changed: 95, removed: 5 });
      const parts = await joinParts({ sql, memory: new MemoryBudget(10_000) }, sides.after, sides.key, 100);
      expect(parts).toEqual([expect.anything(), expect.stringContaining(sign), expect.anything()]);
      expect(await compareRows(sql, { ...sides, parts }, {})).toEqual(whole);
    }
  });
});
