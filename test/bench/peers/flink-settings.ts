import { availableParallelism } from "node:os";
import { host } from "../../../infra/services/settings.ts";
import { kafkaBrokers } from "../../services.ts";

// Every setting in which Flink differs from its defaults.

const heap = (size) => [
  `-Xms${size}`,
  `-Xmx${size}`,
  "-XX:+AlwaysPreTouch",
  "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
];
export const jvmOptions = {
  throughput: [...heap("8g"), "-XX:+UseParallelGC"],
  latency: [...heap("8g"), "-XX:+UseG1GC"],
  // A batch job keeps its rows in managed memory, which is not on the heap.
  batch: [...heap("4g"), "-XX:+UseParallelGC"],
};

const common = {
  "parallelism.default": availableParallelism(),
  "pipeline.object-reuse": true,
  "table.local-time-zone": "UTC",
  "restart-strategy.type": "none",
  "jobmanager.rpc.address": host,
  "jobmanager.bind-host": host,
  "taskmanager.host": host,
  "taskmanager.bind-host": host,
  "rest.address": host,
  "rest.bind-address": host,
  "rest.bind-port": 0,
  "web.submit.enable": false,
};

export const streaming = {
  ...common,
  // Aligned watermarks keep the state small enough for the heap, which is faster than RocksDB.
  "state.backend.type": "hashmap",
  "taskmanager.memory.managed.size": "1g",
  "taskmanager.memory.network.min": "256m",
  "taskmanager.memory.network.max": "256m",
  "execution.checkpointing.mode": "EXACTLY_ONCE",
  "execution.checkpointing.storage": "filesystem",
  "execution.checkpointing.interval": "1min",
  // Aligned sources wait for one another's watermarks, so these must come often.
  "pipeline.auto-watermark-interval": "50ms",
};

export const batch = {
  ...common,
  "execution.runtime-mode": "BATCH",
  // The join's hash table fits, so nothing spills.
  "taskmanager.memory.managed.size": "6g",
  // Flink's guide to batch shuffles asks for more of each of these than the defaults.
  "taskmanager.memory.network.min": "1g",
  "taskmanager.memory.network.max": "1g",
  "taskmanager.network.sort-shuffle.min-buffers": 2048,
  "taskmanager.memory.framework.off-heap.size": "512m",
  "taskmanager.memory.framework.off-heap.batch-shuffle.size": "256m",
  // A topic has no statistics, without which the planner might choose to sort.
  "table.exec.disabled-operators": "SortMergeJoin,NestedLoopJoin,SortAgg",
  "table.optimizer.agg-phase-strategy": "TWO_PHASE",
};

/** For aggregates without a window. Windows gather their input by themselves. */
export const miniBatch = {
  "table.exec.mini-batch.enabled": true,
  "table.exec.mini-batch.allow-latency": "2s",
  "table.exec.mini-batch.size": 50_000,
};

/** For a backlog through queries whose rows change. Splitting distinct aggregates, as for a cluster, only slows two cores. */
export const updating = {
  ...miniBatch,
  "table.exec.deduplicate.mini-batch.compact-changes-enabled": true,
};

/** A checkpoint flushes mini-batches, so they add no delay to a committed result. */
export const lowLatency = { "execution.checkpointing.interval": "100ms", "execution.buffer-timeout.interval": "10ms" };

/** For the highest rate with a p99 under a second: checkpoints are as rare as that leaves room for. */
export const underOneSecond = { "execution.checkpointing.interval": "500ms" };

const kafka = { "properties.bootstrap.servers": kafkaBrokers.join(), "properties.enable.metrics.push": false };
const json = { "value.format": "json", "value.json.timestamp-format.standard": "ISO-8601" };

export const kafkaSource = {
  connector: "kafka",
  ...kafka,
  ...json,
  "scan.startup.mode": "earliest-offset",
  "properties.isolation.level": "read_committed",
  "properties.max.poll.records": 10_000,
  "properties.receive.buffer.bytes": -1,
  // A fetch from a partition that has ended would otherwise hold up the others for half a second.
  "properties.fetch.max.wait.ms": 20,
};

/** `drift` is how far in event time a partition may run ahead of the slowest. */
export const aligned = (drift) => ({
  "scan.watermark.alignment.group": "all",
  "scan.watermark.alignment.max-drift": drift,
  "scan.watermark.alignment.update-interval": "50ms",
});

export const kafkaSink = {
  connector: "kafka",
  ...kafka,
  ...json,
  "sink.delivery-guarantee": "exactly-once",
  "sink.transaction-naming-strategy": "POOLING",
  "properties.transaction.timeout.ms": 600_000,
};

export const upsertKafkaSink = { ...kafkaSink, connector: "upsert-kafka", "key.format": "json" };

export const parquetSink = {
  connector: "filesystem",
  format: "parquet",
  "parquet.compression": "SNAPPY",
  "parquet.utc-timezone": true,
  "parquet.write.int64.timestamp": true,
  "parquet.timestamp.time.unit": "millis",
};
