import { partitions } from "../topics.ts";
import { customers, regions } from "../workload.ts";
import { groupKey, groupOf, Ledger } from "./ledger.ts";
import { batchOf } from "./producer.ts";

// A load has a `ledger`, and `writes(due)`, which gives what to send in one tick and notes it in the ledger.

export const tickMs = 10;
const cents = 100;
export const paidAfterMs = 1000;
export const tiers = 3;

/** For each kind of job, its load at so many records a second. */
export const loads = {
  aggregate({ ordersTopic }, rate) {
    const ledger = new Ledger(groupOf, "orders");
    const nextOrders = orderMaker(rate);
    const writes = (due) => {
      const now = Date.now();
      const orders = nextOrders(now);
      for (const { region } of orders) ledger.expect(groupKey(now, region), { orders: 1 }, due);
      return [keyedBy("region", ordersTopic, orders)];
    };
    return { ledger, writes };
  },

  /** The aggregate's orders, and with each send one customer who changes tier. */
  chain(topics, rate) {
    const { ledger, writes: orders } = loads.aggregate(topics, rate);
    let changes = 0;
    const writes = (due) => {
      changes++;
      const version = { id: (changes * 104_729) % customers, tier: changes % tiers, at: new Date().toISOString() };
      return [...orders(due), keyedBy("id", topics.customersTopic, [version])];
    };
    return { ledger, writes };
  },

  process({ ordersTopic }, rate) {
    const ledger = new Ledger((row) => row.id);
    const nextOrders = orderMaker(rate);
    const writes = (due) => {
      const orders = nextOrders(Date.now());
      // Every customer orders once before any orders again.
      for (const { id } of orders) ledger.expect(id, { spent: cents * Math.ceil(id / customers) }, due);
      return [keyedBy("customer", ordersTopic, orders)];
    };
    return { ledger, writes };
  },

  /** Half of the records are orders, and half their payments. Only the payments are timed. */
  join({ ordersTopic, paymentsTopic }, rate) {
    const ledger = new Ledger(groupOf, "paid");
    const nextOrders = orderMaker(rate / 2);
    const unpaid = [];
    const writes = (due) => {
      const now = Date.now();
      const orders = nextOrders(now);
      for (const { region } of orders) ledger.expect(groupKey(now, region), { orders: 1, paid: 0 });
      unpaid.push({ orderedAt: now, orders });
      const ordered = keyedBy("id", ordersTopic, orders);
      if (unpaid.length <= paidAfterMs / tickMs) return [ordered];

      const oldest = unpaid.shift();
      for (const { region } of oldest.orders) ledger.expect(groupKey(oldest.orderedAt, region), { paid: 1 }, due);
      const at = new Date(now).toISOString();
      const payments = oldest.orders.map(({ id }) => ({ orderId: id, cents, at }));
      return [ordered, keyedBy("orderId", paymentsTopic, payments)];
    };
    return { ledger, writes };
  },
};

/** Gives a function that makes the next tick's orders. */
function orderMaker(rate) {
  let id = 0;
  return (now) => {
    const at = new Date(now).toISOString();
    return Array.from({ length: Math.ceil((rate * tickMs) / 1000) }, () => {
      id++;
      return { id, customer: (id * 7919) % customers, region: id % regions, cents, at };
    });
  };
}

/** Kafka Streams needs a key's records in one partition. It also makes a count say exactly which records it includes. */
export function keyedBy(column, topic, records) {
  const batches = new Map();
  for (let partition = 0; partition < partitions; partition++) {
    const messages = records
      .filter((record) => record[column] % partitions === partition)
      .map((record) => ({ key: String(record[column]), value: JSON.stringify(record) }));
    if (messages.length > 0) batches.set(partition, batchOf(messages));
  }
  return { topic, batches };
}
