import { count, job, sum, t, table, tumbling } from "../../../app/index.ts";
import { workload } from "../workload.ts";

/**
 * Each order is looked up in a table of customers, and counted by region and tier. A second job adds the tiers up, so its
 * rows are those of the plain aggregate.
 */
export function chainOfJobs({ options, customersTopic, ...rest }) {
  const columns = { id: t.int(), tier: t.int(), at: t.timestamp() };
  const customers = table("customers", { columns, key: "id", time: "at", topic: customersTopic });
  const byTier = workload(rest)
    .orders.join("buyer", customers, { on: { customer: "id" }, type: "left" })
    .extend((order) => ({ tier: order.buyer.tier }))
    .window(tumbling("1m"))
    .groupBy("region", "tier")
    .aggregate(() => ({ orders: count() }));
  const tiers = job("tiers", byTier);
  const byRegion = tiers
    .results()
    .window(tumbling("1m"))
    .groupBy("region")
    .aggregate((tier) => ({ orders: sum(tier.orders) }));
  return [tiers, job("counts", byRegion, options)];
}

/** One kind of live job. Its `options` are a job's, and the rest are the workload's. */
export function liveJob(kind, { options, ...rest }) {
  const { orders, rollup, reconcile } = workload({ ...rest, options });
  const jobs = {
    rollup: () => rollup,
    join: () => reconcile,
    aggregate: () => job("counts", countByMinute(orders), options),
    process: () => job("spending", runningSpend(orders), options),
  };
  return jobs[kind]();
}

function countByMinute(orders) {
  return orders
    .window(tumbling("1m"))
    .groupBy("region")
    .aggregate(() => ({ orders: count() }));
}

function runningSpend(orders) {
  return orders.process("spend", {
    key: "customer",
    columns: { id: t.int(), spent: t.int() },
    onEvent(order, state, emit) {
      const spent = (state.get("spent") ?? 0) + order.cents;
      state.set("spent", spent);
      emit({ id: order.id, spent });
    },
  });
}
