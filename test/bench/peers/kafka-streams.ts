import { availableParallelism } from "node:os";
import { freshName, kafkaBrokers, withKafkaAdmin } from "../../services.ts";
import { scratch } from "../bench-project.ts";
import { adoptTopics } from "../topics.ts";
import { jvmOptions } from "./flink-settings.ts";
import { pairs, startJvm } from "./jvm.ts";

/** Every setting in which Kafka Streams differs from its defaults. */
const common = {
  "bootstrap.servers": kafkaBrokers.join(),
  "processing.guarantee": "exactly_once_v2",
  "num.stream.threads": availableParallelism(),
  "topology.optimization": "all",
  // State on the heap is faster than RocksDB, and is as safe, since both have a changelog.
  "dsl.store.suppliers.class": "org.apache.kafka.streams.state.BuiltInDslStoreSuppliers$InMemoryDslStoreSuppliers",
  // A join takes each record as it comes, and doesn't wait to learn whether its other input has an older one.
  "max.task.idle.ms": -1,
  "consumer.fetch.max.wait.ms": 20,
  // A transaction that begins before the last one has ended everywhere is told to try again.
  "producer.retry.backoff.ms": 2,
  "enable.metrics.push": false,
};

const latency = {
  ...common,
  // A result shows only when it is committed. By default each of these three waits for 100 ms.
  "commit.interval.ms": 10,
  "poll.ms": 5,
  "producer.linger.ms": 0,
};

const throughput = {
  ...common,
  // Rarer commits would save little, and the last records wait for one at each of three topics.
  "commit.interval.ms": 1000,
  "statestore.cache.max.bytes": 256 * 2 ** 20,
  "producer.batch.size": 256 * 2 ** 10,
  "producer.buffer.memory": 128 * 2 ** 20,
  "producer.send.buffer.bytes": -1,
  // A long garbage collection must not abort a transaction.
  "producer.transaction.timeout.ms": 60_000,
  "consumer.max.poll.records": 10_000,
  "consumer.receive.buffer.bytes": -1,
  "buffered.records.per.partition": 20_000,
};

const settings = { latency, throughput };

/** Kafka Streams, tuned for "latency" or "throughput", as an engine for the jobs that `infra/peers` defines. */
export async function startKafkaStreams(goal = "latency") {
  const { ask, cpuSeconds, stop } = await startJvm("kafka-streams", { options: jvmOptions[goal] });
  return {
    name: "Kafka Streams",
    async start(kind, { ordersTopic, paymentsTopic, resultsTopic }) {
      const id = freshName("kafka-streams");
      const all = { ...settings[goal], "application.id": id, "state.dir": scratch() };
      await ask("start", kind, ordersTopic, paymentsTopic ?? "none", resultsTopic, ...pairs(all));
      const began = performance.now();
      // It makes topics of its own, for changelogs and repartitioning.
      const topics = await withKafkaAdmin((admin) => admin.listTopics());
      adoptTopics(topics.filter((topic) => topic.startsWith(id)));
      return { began, cpuSeconds, stop: () => ask("cancel") };
    },
    stop,
  };
}
