import { workload } from "../workload.ts";
import { flinkCatchUp } from "./flink-catch-up.ts";
import { inFlink, inFlinkBatch } from "./flink-workload.ts";

/** Flink archiving orders and payments, and running Rollup and Reconcile. Gives the turn to time. */
export function flinkBothJobs(flink, duck, topics, expected) {
  const { orders, payments } = workload(topics);
  const queries = Object.entries(flink.isBatch ? inFlinkBatch : inFlink).map(([name, query]) => ({
    ...query,
    check: (rows) => duck.same(`Flink's ${name}`, rows, expected[name]),
  }));
  return flinkCatchUp(flink, duck, { streams: [orders, payments], queries, drift: !flink.isBatch && "3min" });
}
