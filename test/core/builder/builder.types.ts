import { avg, count, effect, job, max, nthLargest, stream, sum, t, table, tumbling, when } from "continuum-pipeline";
import { rowsAre } from "./same-rows.ts";

const orders = stream("orders", {
  columns: { id: t.string(), at: t.timestamp(), cents: t.int(), note: t.string().nullable() },
  time: "at",
});
const payments = stream("payments", { columns: { id: t.string(), at: t.timestamp(), paid: t.bigint() }, time: "at" });
const hourly = orders.window(tumbling("1h"));
const paid = orders.join("payment", payments, { on: { id: "id" }, within: { after: "1h" }, type: "left" });

// @ts-expect-error: the proof itself can fail.
rowsAre<{ id: number }>()(orders.select((row) => ({ id: row.id })));
// @ts-expect-error: a misspelt column.
orders.where((row) => row.cnets.gt(0));
// @ts-expect-error: a misspelt group.
hourly.groupBy("di");
// @ts-expect-error: a misspelt field of a partner.
paid.where((row) => row.payment.piad.gt(0));
// @ts-expect-error: a misspelt key on the right.
orders.join("payment", payments, { on: { id: "di" }, within: {} });
// @ts-expect-error: a sum of strings.
hourly.aggregate((row) => ({ total: sum(row.id) }));
// @ts-expect-error: a bare column is not an aggregate.
hourly.aggregate((row) => ({ total: row.cents }));
// @ts-expect-error: a number compared with text.
orders.where((row) => row.cents.eq("5"));
// @ts-expect-error: a text function of a number.
orders.select((row) => ({ loud: row.cents.upper() }));
// @ts-expect-error: a number is not a condition.
orders.where((row) => row.cents);
// @ts-expect-error: a column that select dropped.
orders.select((row) => ({ id: row.id })).where((row) => row.cents.gt(0));
// @ts-expect-error: a left join's partner may be null.
paid.filter((row) => row.payment.paid > 0n);
// @ts-expect-error: a row that lacks a declared column.
orders.map({ id: t.string(), cents: t.int() }, (row) => ({ id: row.id }));
// @ts-expect-error: flows with different columns.
orders.union(payments);
// @ts-expect-error: windows with no aggregate.
job("unfinished", hourly);
// @ts-expect-error: an event time that is not a timestamp.
stream("untimed", { columns: { id: t.string(), at: t.timestamp() }, time: "id" });

rowsAre<{ paid: bigint | null; size: string | null; half: number | null }>()(
  paid.select((row) => ({ paid: row.payment.paid, size: when(row.cents.gt(9), "big"), half: row.cents.div(2) })),
);
rowsAre<{ windowStart: Date; windowEnd: Date; id: string; mean: number; note: string | null; third: number | null }>()(
  hourly
    .groupBy("id")
    .aggregate((row) => ({ mean: avg(row.cents), note: max(row.note), third: nthLargest(row.cents, 3) })),
);

const prices = table("prices", {
  columns: { id: t.string(), cents: t.int(), at: t.timestamp() },
  key: "id",
  time: "at",
});
rowsAre<{ price: number | null }>()(
  orders.join("price", prices, { on: { id: "id" }, type: "left" }).select((row) => ({ price: row.price.cents })),
);
// @ts-expect-error: only a table can be joined with no reach.
orders.join("payment", payments, { on: { id: "id" } });
const positive = prices.where((row) => row.cents.gt(0));
// @ts-expect-error: steps on a table are not a table.
orders.join("price", positive, { on: { id: "id" } });
// @ts-expect-error: a misspelt key of a table.
table("misspelt", { columns: { id: t.string(), at: t.timestamp() }, key: "di", time: "at" });

const counts = job(
  "counts",
  hourly.aggregate(() => ({ n: count() })),
);
rowsAre<{ windowStart: Date; windowEnd: Date; n: number }>()(counts.results());

const thirtySteps = paid
  .extend((row) => ({ c1: row.cents.add(1) }))
  .where((row) => row.c1.gt(0))
  .extend((row) => ({ c2: row.c1.mul(2) }))
  .where((row) => row.c2.gt(0))
  .extend((row) => ({ c3: row.c2.mul(2) }))
  .filter((row) => row.c3 > 0)
  .extend((row) => ({ c4: row.c3.mul(2) }))
  .where((row) => row.c4.gt(0))
  .extend((row) => ({ c5: row.c4.mul(2) }))
  .where((row) => row.c5.gt(0))
  .extend((row) => ({ c6: row.c5.mul(2) }))
  .filter((row) => row.c6 > 0)
  .extend((row) => ({ c7: row.c6.mul(2) }))
  .where((row) => row.c7.gt(0))
  .extend((row) => ({ c8: row.c7.mul(2) }))
  .where((row) => row.c8.gt(0))
  .extend((row) => ({ c9: row.c8.mul(2) }))
  .filter((row) => row.c9 > 0)
  .extend((row) => ({ c10: row.c9.mul(2) }))
  .where((row) => row.c10.gt(0))
  .extend((row) => ({ c11: row.c10.mul(2) }))
  .where((row) => row.c11.gt(0))
  .extend((row) => ({ c12: row.c11.mul(2) }))
  .filter((row) => row.c12 > 0)
  .extend((row) => ({ c13: row.c12.mul(2) }))
  .distinct({ by: "id", within: "1m" })
  .join("refund", payments, { on: { id: "id" }, within: { after: "1d" } })
  .window(tumbling("1h"))
  .groupBy("id")
  .aggregate((row) => ({ n: count(), total: sum(row.c13), paid: sum(row.payment.paid), back: max(row.refund.at) }));

rowsAre<{
  windowStart: Date;
  windowEnd: Date;
  id: string;
  n: number;
  total: number;
  paid: bigint | null;
  back: Date;
}>()(thirtySteps);
// @ts-expect-error: a misspelt column, thirty steps on.
thirtySteps.where((row) => row.totla.gt(0));

job("billed", orders, {
  sinks: [
    effect(
      "bill",
      { onWithdraw: (row) => row.cents.toFixed() },
      (row, { previous }) => row.cents - (previous?.cents ?? 0),
    ),
    // @ts-expect-error: a first call has no previous row.
    effect("first", {}, (_, { previous }) => previous.cents),
    // @ts-expect-error: a misspelt column of the previous row.
    effect("earlier", {}, (_, { previous }) => previous?.cnets),
    // @ts-expect-error: a misspelt column of a withdrawn row.
    effect("withdrawn", { onWithdraw: (row) => row.cnets }, () => {}),
  ],
});
