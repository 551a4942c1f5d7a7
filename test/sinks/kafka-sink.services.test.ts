import { job, kafka, kafkaSink, stream, t } from "continuum-pipeline";
import { harness } from "continuum-pipeline/testing";
import kafkajs from "kafkajs";
import { expect, onTestFinished, test } from "vitest";
import { deleteTopic, recreateTopic, testLog } from "../connectors/kafka/broker.ts";
import { testProject } from "../core/project.ts";
import { freshName, freshTopic, kafkaBrokers, withKafkaAdmin } from "../services.ts";
import { connectSink, delivery, remove, upsert } from "./deliveries.ts";
import { changesIn, latestOf } from "./readers.ts";
import { sinkContract } from "./sink-contract.ts";

const sinkTo = <R>(topic: string) => kafkaSink<R>({ topic, brokers: kafkaBrokers, partitions: 3 });
const pings = stream("pings", { columns: { n: t.bigint(), at: t.timestamp() }, time: "at" });

sinkContract(async () => {
  const [topic, log] = [freshName(), await testLog()];
  return {
    sink: () => sinkTo(topic),
    rows: async () => latestOf(await changesIn(log, topic)),
    destroy: () => deleteTopic(topic),
  };
});

test("by default it writes JSON to the config's Kafka, in a compacted topic that holds nothing else", async () => {
  const topic = freshName();
  const copy = job("copy", pings, { sinks: [kafkaSink({ topic })] });
  const app = await harness({ jobs: [copy], log: kafka({ brokers: kafkaBrokers }) }, { sinks: true });
  onTestFinished(() => app.close());
  await app.send(pings, [{ n: 1n, at: "2026-03-01T00:00:00Z" }]);
  const [row] = await app.query(copy);
  expect(await changesIn(await testLog(), topic)).toEqual([
    [row?._id, { n: "1", at: "2026-03-01T00:00:00.000Z", _id: row?._id, _status: "provisional" }],
  ]);
  const resources = [{ type: kafkajs.ConfigResourceTypes.TOPIC, name: topic, configNames: ["cleanup.policy"] }];
  const described = await withKafkaAdmin((admin) => admin.describeConfigs({ resources, includeSynonyms: false }));
  expect(described.resources[0]?.configEntries[0]?.configValue).toBe("compact");
});

test("with no Kafka log and no brokers, or a wrong option, it says what to give", async () => {
  const project = await testProject({ jobs: [job("copy", pings, { sinks: [kafkaSink({ topic: "pings" })] })] });
  await expect(project.run()).rejects.toMatchObject({
    kind: "invalid",
    message: expect.stringContaining("no brokers"),
  });
  expect(() => kafkaSink({ topic: "a b" })).toThrow('"topic"');
  expect(() => kafkaSink({ topic: "a", partitions: 0 })).toThrow("partitions");
  expect(() => kafkaSink({ topic: "a", broker: [] } as never)).toThrow('"broker"');
});

test("a reset withdraws only this sink's keys that the delivery doesn't write", async () => {
  const [topic, log] = await Promise.all([freshTopic(), testLog()]);
  await log.append(topic, [[{ key: "theirs", value: "{}" }]]);
  const sink = await connectSink(sinkTo(topic));
  await sink.deliver(delivery(1, [[upsert("a", {}), upsert("b", {}), remove("c")]]));
  await sink.deliver(delivery(2, [[upsert("b", {})]], { reset: true }));
  const changes = (await changesIn(log, topic)).map(([key, row]) => (row ? key : `-${key}`));
  expect(changes).toEqual(["theirs", "a", "b", "-c", "b", "-a"]);
});

test("a new owner aborts the transaction that the old one left open", async () => {
  const [topic, log] = await Promise.all([freshTopic(), testLog()]);
  const old = await connectSink(sinkTo(topic));
  await old.deliver(delivery(1, [[upsert("a", {})]]));
  const signal = AbortSignal.abort();
  // With no changes the signal is first looked at once the cursor has been written, just before the commit.
  await expect(old.deliver(delivery(2, [], { signal }))).rejects.toThrow();
  const next = await connectSink(sinkTo(topic));
  expect(await next.cursor?.()).toBe("c1");
  await expect(old.deliver(delivery(2, [[upsert("b", {})]]))).rejects.toMatchObject({ kind: "conflict" });
  expect(Object.keys(latestOf(await changesIn(log, topic)))).toEqual(["a"]);
});

test("a topic that was created again is not mistaken for the one that has the rows", async () => {
  const topic = await freshTopic();
  const sink = await connectSink(sinkTo(topic));
  await sink.deliver(delivery(1, [[upsert("a", {})]]));
  await recreateTopic(topic, 1);
  await expect(sink.deliver(delivery(2, [[upsert("b", {})]]))).rejects.toThrow();
  expect(await (await connectSink(sinkTo(topic))).cursor?.()).toBeUndefined();
});
