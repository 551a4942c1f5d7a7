import { count, job, stream, sum, t, tumbling } from "../../app/index.ts";

export const start = Date.UTC(2025, 0, 1);
export const customers = 100_000;
export const regions = 200;

export const orderOptions = {
  columns: { id: t.int(), customer: t.int(), region: t.int(), cents: t.int(), at: t.timestamp() },
  time: "at",
  lateness: "2s",
};

export function rollupOf(orders) {
  return orders
    .window(tumbling("1m"))
    .groupBy("region")
    .aggregate((order) => ({ orders: count(), cents: sum(order.cents) }));
}

/** Orders and payments, with Rollup and Reconcile over them. */
export function workload({
  ordersTopic = "orders",
  paymentsTopic = "payments",
  within = "15m",
  paymentsLateness = "10m",
  options = {},
} = {}) {
  const orders = stream("orders", { ...orderOptions, topic: ordersTopic });
  const payments = stream("payments", {
    columns: { orderId: t.int(), cents: t.int(), at: t.timestamp() },
    time: "at",
    lateness: paymentsLateness,
    topic: paymentsTopic,
  });
  const rollup = job("rollup", rollupOf(orders), options);
  const reconcile = job(
    "reconcile",
    orders
      .join("payment", payments, { on: { id: "orderId" }, within: { after: within }, type: "left" })
      .window(tumbling("1m"))
      .groupBy("region")
      .aggregate((order) => ({ orders: count(), paid: count(order.payment.orderId) })),
    options,
  );
  return { orders, payments, rollup, reconcile };
}

/** The generator is a hash of each order's number, so any stretch of it can be made on its own. */
export const draw = (salt, below) => `(hash(i * 8 + ${salt}) % ${below})::BIGINT`;
const orderedAt = (everyMs) => `${start} + (i * ${everyMs})::BIGINT - ${draw(0, 2000)}`;

/** Orders `from` to `to`: by default 500 for each second of event time, up to 2 s out of order. */
export function ordersSql(from, to, everyMs = 2) {
  return `(SELECT i AS id, ${draw(1, customers)} AS customer, ${draw(2, regions)} AS region, ${draw(3, 20_000)} + 100 AS cents,
    make_timestamptz((${orderedAt(everyMs)}) * 1000) AS "at" FROM range(${from}, ${to}) r(i))`;
}

/** Payments for nine in ten of those orders, up to 10 minutes later. */
export function paymentsSql(from, to, everyMs = 2) {
  return `(SELECT i AS "orderId", ${draw(3, 20_000)} + 100 AS cents,
    make_timestamptz((${orderedAt(everyMs)} + ${draw(4, 600_000)}) * 1000) AS "at" FROM range(${from}, ${to}) r(i) WHERE ${draw(5, 10)} > 0)`;
}

const minute = `make_timestamptz(epoch_us(o."at") // 60000000 * 60000000)`;

/** The same jobs, as one would write them for DuckDB by hand. */
export const byHand = {
  rollup: (orders) =>
    `SELECT ${minute} AS "windowStart", region, count(*) AS orders, sum(cents)::BIGINT AS cents FROM ${orders} o GROUP BY ALL`,
  reconcile: (
    orders,
    payments,
  ) => `SELECT ${minute} AS "windowStart", region, count(*) AS orders, count(p."orderId") AS paid
    FROM ${orders} o LEFT JOIN ${payments} p
    ON o.id = p."orderId" AND epoch_us(p."at") BETWEEN epoch_us(o."at") AND epoch_us(o."at") + 900000000 GROUP BY ALL`,
};

/** Queries for the right results of both jobs over the first orders, computed from the generator alone. */
export async function expectedOf(duck, records) {
  const inputs = [ordersSql(0, records), paymentsSql(0, records)];
  return { rollup: await duck.keep(byHand.rollup(...inputs)), reconcile: await duck.keep(byHand.reconcile(...inputs)) };
}
