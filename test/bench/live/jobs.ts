import { count, job, t, tumbling } from "../../../app/index.ts";
import { workload } from "../workload.ts";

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
