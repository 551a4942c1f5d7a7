import { onTestFinished, test } from "vitest";
import { kafkaCluster } from "../../infra/services/kafka-cluster.ts";
import { launch, stop, untilAnswering } from "../../infra/services/lifecycle.ts";
import { Billing } from "./billing.ts";
import { patiently } from "./billing-process.ts";

test("a run outlives each of three brokers being killed, leaders and coordinators among them", async () => {
  const brokers = kafkaCluster();
  const { signal } = new AbortController();
  onTestFinished(() => Promise.all(brokers.map(stop)));
  await Promise.all(brokers.map((broker) => launch(broker, signal)));
  for (const broker of brokers) await untilAnswering(broker, signal);
  const billing = await Billing.start({ brokers: brokers.map(({ address }) => address) });
  const partitions = () =>
    billing.admin.fetchTopicMetadata({ topics: [billing.settings.topic] }).then(
      ({ topics }) => topics[0].partitions,
      () => [],
    );
  const run = billing.prepare().go();
  await billing.progresses();

  for (const alive = new Set(brokers.keys()); alive.size > 0; ) {
    const leader = (await partitions()).map((partition) => partition.leader).find((id) => alive.has(id));
    const [killed] = leader === undefined ? alive : [leader];
    alive.delete(killed);
    await stop(brokers[killed]);
    await patiently(async () =>
      (await partitions()).filter((each) => ![killed, -1].includes(each.leader)),
    ).toHaveLength(3);
    // Twice, since the first may be of records from before the kill.
    await billing.progresses();
    await billing.progresses();
    await launch(brokers[killed], signal);
    await patiently(async () => (await partitions()).map(({ isr }) => isr.length)).toEqual([3, 3, 3]);
  }
  await billing.check();
  await run.kill();
});
