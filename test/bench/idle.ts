import { setTimeout } from "node:timers/promises";
import { kafka } from "../../app/index.ts";
import { kafkaBrokers } from "../services.ts";
import { benchProject } from "./bench-project.ts";
import { reportAmount } from "./report.ts";
import { emptyTopic } from "./topics.ts";
import { workload } from "./workload.ts";

/** The processor time that a run of both jobs takes while no record arrives. */
export async function idle({ scale }) {
  const { orders, rollup, reconcile } = workload({
    ordersTopic: await emptyTopic(),
    paymentsTopic: await emptyTopic(),
  });
  const { continuum, remove } = await benchProject({
    jobs: [rollup, reconcile],
    log: kafka({ brokers: kafkaBrokers }),
  });
  await continuum.append(orders, [{ id: 1, customer: 1, region: 1, cents: 1, at: new Date() }]);
  const running = continuum.run();
  const ms = Math.max(15_000 * scale, 200);
  await setTimeout(ms);
  const before = process.cpuUsage();
  await setTimeout(ms);
  const { user, system } = process.cpuUsage(before);
  await remove();
  await running;
  reportAmount("An idle run on Kafka", (user + system) / ms / 10, "% of a core", 2);
}
