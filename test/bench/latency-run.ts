import { count, job, kafka, kafkaSink, open, t, tumbling } from "../../app/index.ts";
import { kafkaBrokers } from "../services.ts";
import { workload } from "./workload.ts";

// The process whose latency is measured. The producer and the consumer run in its parent.
const [kind, ordersTopic, topic, root] = process.argv.slice(2);
const { orders } = workload({ ordersTopic });
const flows = {
  aggregate: orders
    .window(tumbling("1m"))
    .groupBy("region")
    .aggregate(() => ({ orders: count() })),
  process: orders.process("spend", {
    key: "customer",
    columns: { id: t.int(), spent: t.int() },
    onEvent(order, state, emit) {
      const spent = (state.get("spent") ?? 0) + order.cents;
      state.set("spent", spent);
      emit({ id: order.id, spent });
    },
  }),
};
const jobs = [job("results", flows[kind], { freshness: [{ every: "0ms" }], sinks: [kafkaSink({ topic })] })];
const continuum = await open({ jobs, log: kafka({ brokers: kafkaBrokers }) }, { root });
process.once("disconnect", () => continuum.close());
process.send("ready");
await continuum.run();
