import { avg, count, countDistinct, hopping, quantile, session, stddev, sum, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { expectManyValuesToSpill } from "./many-values.ts";
import { day, outcomeOf, sale, sales } from "./sales.ts";

const daily = sales.window(tumbling("1d")).groupBy("shop");
const most = Number.MAX_SAFE_INTEGER;
const nines = `${"9".repeat(36)}.00`;

test("a sum past 2^53 costs only its row, which is listed with its window and group", async () => {
  const { rows, rejects } = await outcomeOf(
    daily.aggregate((row) => ({ cents: sum(row.cents) })),
    [[sale("a", { cents: most }), sale("b")], [sale("a"), sale("a", {}, 1)], [sale("a")]],
  );
  expect(rows.map(({ shop, cents }) => [shop, cents])).toEqual([
    ["b", 100],
    ["a", 100],
  ]);
  const group = { windowStart: day(0).toISOString(), windowEnd: day(1).toISOString(), shop: "a" };
  expect(rejects).toMatchObject([{ step: "step 1 (aggregate)", record: group }]);
  expect(rejects[0].reason).toContain(`The sum "cents" is ${BigInt(most) + 200n}, which overflows int.`);
});

test.each([
  ["an int", (row) => sum(row.cents), { cents: most }, { cents: -most }, 0],
  ["a bigint", (row) => sum(row.cents.toBigint().mul(1000)), { cents: most }, { cents: -most }, 0n],
  ["a decimal", (row) => sum(row.amount), { amount: nines }, { amount: `-${nines}` }, "0.00"],
])("a sum of %s is published again once it fits", async (_, total, large, opposite, zero) => {
  const flow = daily.aggregate((row) => ({ total: total(row) }));
  const rising = [[sale("a", large), sale("b")], [sale("a", large)]];
  expect(await outcomeOf(flow, rising)).toMatchObject({ rows: [{ shop: "b" }], rejects: [{ record: { shop: "a" } }] });
  const mended = await outcomeOf(flow, [...rising, [sale("a", opposite), sale("a", opposite)]]);
  expect(mended).toMatchObject({ rows: [{ shop: "a", total: zero }, { shop: "b" }], rejects: [] });
});

test.each([
  ["no window or group", sales.groupBy()],
  ["a session", sales.window(session("1h")).groupBy("shop")],
  ["a hopping window", sales.window(hopping("1d", "1d")).groupBy("shop")],
])("a decimal sum past 38 digits with %s is one reject", async (_, groups) => {
  const flow = groups.aggregate((row) => ({ total: sum(row.amount), n: count() }));
  const { rows, rejects } = await outcomeOf(flow, [[sale("a", { amount: nines })], [sale("a", { amount: nines })]]);
  expect(rows).toEqual([]);
  expect(rejects).toHaveLength(1);
  expect(rejects[0].reason).toContain(`is 1${"9".repeat(35)}8.00, which overflows decimal(38, 2).`);
});

test("aggregates give the very same values by parts and straight from their rows", async () => {
  const flow = sales
    .window(hopping("2d", "1d"))
    .groupBy("shop")
    .aggregate((row) => ({
      n: count(),
      distinct: countDistinct(row.note.toInt()),
      median: quantile(row.cents.div(7), 0.5),
      high: quantile(row.cents.div(7), 0.93),
      spread: stddev(row.cents.div(7)),
      total: sum(row.amount),
      mean: avg(row.amount),
    }));
  const records = Array.from({ length: 300 }, (_, at) => {
    const values = { cents: (at * 7919) % 1013, note: at % 5 ? String(at % 11) : "none", amount: ((at % 17) - 9) / 4 };
    return sale(`shop ${at % 7 ** (at % 3)}`, values, at % 4);
  });
  const byParts = await outcomeOf(flow, [records]);
  // A sum that overflows makes the job do without parts.
  const spoiling = [sale("spoilt", { amount: nines }), sale("spoilt", { amount: nines })];
  const direct = await outcomeOf(flow, [[...spoiling, ...records.slice(0, 200)], records.slice(200)]);
  expect(direct.rows).toEqual(byParts.rows);
  expect(byParts.rows.length).toBeGreaterThan(100);
});

test("countDistinct, quantile and stddev of 500,000 values spill at 64 MiB", () => expectManyValuesToSpill(500_000));
