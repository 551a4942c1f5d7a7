import { availableParallelism } from "node:os";
import { freshName, kafkaBrokers, withKafkaAdmin } from "../../services.ts";
import { scratch } from "../bench-project.ts";
import { adoptTopics } from "../topics.ts";
import { jvmOptions } from "./flink-settings.ts";
import { pairs, startJvm } from "./jvm.ts";

/** Every setting in which Kafka Streams differs from its defaults. */
const settings = {
  "bootstrap.servers": kafkaBrokers.join(),
  "processing.guarantee": "exactly_once_v2",
  "num.stream.threads": availableParallelism(),
  "topology.optimization": "all",
  // State on the heap is faster than RocksDB, and is as safe, since both have a changelog.
  "dsl.store.suppliers.class": "org.apache.kafka.streams.state.BuiltInDslStoreSuppliers$InMemoryDslStoreSuppliers",
  // A result shows only when it is committed. By default each of these three waits for 100 ms.
  "commit.interval.ms": 10,
  "poll.ms": 5,
  "producer.linger.ms": 0,
  // A transaction that begins before the last one has ended everywhere is told to try again.
  "producer.retry.backoff.ms": 2,
  "consumer.fetch.max.wait.ms": 20,
  // A join takes each record as it comes, and doesn't wait to learn whether its other input has an older one.
  "max.task.idle.ms": -1,
  "enable.metrics.push": false,
};

/** Kafka Streams as an engine for the live jobs, which `infra/peers/KafkaStreamsDriver.java` defines. */
export async function startKafkaStreams() {
  const { ask, cpuSeconds, stop } = await startJvm("kafka-streams", { options: jvmOptions.latency });
  return {
    name: "Kafka Streams",
    async start(kind, { ordersTopic, paymentsTopic, resultsTopic }) {
      const id = freshName("kafka-streams");
      const all = { ...settings, "application.id": id, "state.dir": scratch() };
      await ask("start", kind, ordersTopic, paymentsTopic ?? "none", resultsTopic, ...pairs(all));
      // It makes topics of its own, for changelogs and repartitioning.
      const topics = await withKafkaAdmin((admin) => admin.listTopics());
      adoptTopics(topics.filter((topic) => topic.startsWith(id)));
      return { cpuSeconds, stop: () => ask("cancel") };
    },
    stop,
  };
}
