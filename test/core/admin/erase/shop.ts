import { count, countDistinct, effect, job, last, session, stream, sum, t, table, tumbling } from "continuum-pipeline";
import { expect } from "vitest";
import { choosySink } from "../../engine/sinks/choosy-sink.ts";
import { findValue } from "../../find-value.ts";
import { testProject } from "../../project.ts";

export const ann = "ann.quist@example.com";
/** No record is erased by this, but only Ann's have it. */
export const street = "14 Juniper Hollow Lane";
export const hour = 3_600_000;
export const start = Date.parse("2026-05-20T00:00:00Z");

const people = ["bob@example.com", ann, "cy@example.com"];

/** Three people take turns, twenty minutes apart. Every seventh order has no items, which one job can't take. */
export function ordersBetween(from: number, to: number) {
  return Array.from({ length: to - from }, (_, at) => {
    const n = from + at;
    const email = people[n % 3];
    const address = email === ann ? street : "1 High Street";
    return { n, email, address, sku: `sku${n % 2}`, items: n % 7, at: new Date(start + (n * hour) / 3) };
  });
}

export const withoutAnn = (orders) => orders.filter(({ email }) => email !== ann);

export function ordersStream(archive = {}) {
  const columns = { n: t.int(), email: t.string(), address: t.string(), sku: t.string(), items: t.int() };
  return stream("orders", { columns: { ...columns, at: t.timestamp() }, time: "at", lateness: "0s", archive });
}

export const prices = table("prices", {
  columns: { sku: t.string(), cents: t.int(), at: t.timestamp() },
  key: "sku",
  time: "at",
});
export const priceList = ["sku0", "sku1"].map((sku, at) => ({ sku, cents: 100 + at, at: new Date(start - hour) }));

/** A job of each kind over `orders`. Some have a table and an effect, whose rows and calls it gives too. */
export function shop(orders, { shards = 1 } = {}) {
  const tables = {};
  const calls = [];
  const sinksOf = (name) => {
    const { sink, state } = choosySink(() => false);
    tables[name] = state;
    return [sink, effect("tell", { onWithdraw: (row) => void calls.push(row) }, (row) => void calls.push(row))];
  };
  const atOnce = { freshness: [{ every: "0ms" }] };
  const perPerson = job(
    "perPerson",
    orders
      .window(tumbling("2h"))
      .groupBy("email")
      .aggregate((order) => ({ items: sum(order.items), address: last(order.address) })),
    { ...atOnce, shards, sinks: sinksOf("perPerson") },
  );
  const latest = job(
    "latest",
    orders.groupBy("sku").aggregate((order) => ({ buyer: last(order.email), buyers: countDistinct(order.email) })),
    { ...atOnce, sinks: sinksOf("latest") },
  );
  const running = orders.process("running", {
    key: "sku",
    columns: { n: t.int(), before: t.string(), total: t.int() },
    onEvent({ n, email, items }, state, emit) {
      if (items === 0) throw new Error(`${email} ordered nothing`);
      const total = (state.get("total") ?? 0) + items;
      emit({ n, before: state.get("buyer") ?? "", total });
      state.set("total", total);
      state.set("buyer", email);
    },
  });
  const jobs = [
    perPerson,
    latest,
    job("running", running, { ...atOnce, shards, sinks: sinksOf("running") }),
    job(
      "labels",
      orders
        .join("price", prices, { on: { sku: "sku" } })
        .select((order) => ({ address: order.address, cents: order.price.cents })),
      { ...atOnce, sinks: sinksOf("labels") },
    ),
    job("repeats", orders.join("next", orders, { on: { sku: "sku" }, within: { after: "1h" }, type: "left" }), atOnce),
    job(
      "visits",
      orders
        .window(session("90m"))
        .groupBy("email")
        .aggregate(() => ({ orders: count() })),
      atOnce,
    ),
    job(
      "daily",
      perPerson
        .results()
        .window(tumbling("1d"))
        .groupBy("email")
        .aggregate((row) => ({ items: sum(row.items) })),
      { ...atOnce, sinks: sinksOf("daily") },
    ),
    job(
      "buyers",
      latest.results().select((row) => ({ buyer: row.buyer })),
      atOnce,
    ),
  ];
  return { jobs, tables, calls };
}

const sorted = (rows) =>
  rows.map((row) => JSON.stringify(Object.entries(row).filter(([name]) => !name.startsWith("_")))).sort();

/** Every job's rows and rejects and every table's rows, without the ids, which depend on offsets. */
export async function everything(app, { jobs, tables }) {
  const all = {};
  for (const { name } of jobs) {
    const { rejects } = await app.rejects(name);
    all[name] = { rows: sorted(await app.query(name)), rejects: rejects.map(({ reason }) => reason) };
  }
  for (const [name, { rows }] of Object.entries(tables)) all[`sink of ${name}`] = sorted([...rows.values()]);
  return all;
}

export const patiently = (probe) => expect.poll(probe, { timeout: 60_000, interval: 20 });
export const eraseAnn = (app, options = {}) => app.erase("orders", { where: { email: ann }, yes: true, ...options });
export const traces = async ({ directory }) => [
  ...(await findValue(ann, directory)),
  ...(await findValue(street, directory)),
];

export async function shopWith(rows, options = {}) {
  const orders = ordersStream();
  const made = shop(orders);
  const project = await testProject({ jobs: made.jobs, threads: 1, ...options });
  await project.app.append(prices, priceList);
  await project.app.append(orders, rows);
  await project.run();
  return { ...made, orders, project };
}

const references = new Map<number, Promise<unknown>>();

/** All that a project gives which had the first orders, but never Ann's. */
export function neverHadAnn(orders: number) {
  const compute = () =>
    shopWith(withoutAnn(ordersBetween(0, orders))).then((made) => everything(made.project.app, made));
  if (!references.has(orders)) references.set(orders, compute());
  return references.get(orders);
}
