import { kafka, s3 } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { kafkaLimits } from "../../../connectors/kafka/limits.ts";
import { dropBefore, recreateTopic } from "../../connectors/kafka/broker.ts";
import {
  freshBucket,
  freshName,
  freshTopic,
  kafkaBrokers,
  kafkaClient,
  s3Options,
  withKafkaAdmin,
} from "../../services.ts";
import { counting, eventually, message } from "../counting.ts";
import { SettableClock } from "../project.ts";
import { setLimits } from "../set-limits.ts";

async function onKafka(partitions = 1) {
  const topic = await freshTopic({ partitions });
  const store = s3({ ...s3Options, bucket: await freshBucket() });
  const subject = await counting({
    log: kafka({ brokers: kafkaBrokers }),
    store,
    clock: new SettableClock(),
    stream: { topic },
  });
  const append = (partition: number, keys: string) =>
    subject.project.log.append(topic, [[...keys].map((k) => ({ partition, value: message(1, k) }))]);
  return { ...subject, topic, append };
}

/** Writes to partition 0, in a transaction that stays open or, with no id, in none. */
async function producerOf(topic: string, transactionalId?: string) {
  const producer = kafkaClient().producer(
    transactionalId ? { transactionalId, idempotent: true, maxInFlightRequests: 1 } : {},
  );
  await producer.connect();
  onTestFinished(() => producer.disconnect());
  const batch = (times: number[]) => ({ topic, messages: times.map((at) => ({ partition: 0, value: message(at) })) });
  return {
    send: (...times: number[]) => producer.send(batch(times)),
    async begin(...times: number[]) {
      const transaction = await producer.transaction();
      await transaction.send(batch(times));
      return transaction;
    },
  };
}

test("a read that ends on a commit marker ends, and leaves no hole", async () => {
  const { project, topic, times, holes } = await onKafka();
  await (await (await producerOf(topic, freshName())).begin(1, 2)).commit();
  await eventually(async () => (await project.log.describe(topic))?.partitions).toMatchObject([{ stable: 3, end: 3 }]);
  await project.run();
  expect([await times(), await holes()]).toEqual([[1, 2], []]);
});

test("a topic that is created again is a new source, whose offsets hide no others", async () => {
  const { project, topic, append, keys, holes } = await onKafka();
  await append(0, "abc");
  await project.run();
  await project.app.archive();
  await recreateTopic(topic, 1);
  await append(0, "defg");
  await project.run();
  expect(await keys()).toEqual([..."abcdefg"]);
  expect((await holes()).filter(({ kind }) => kind === "unread")).toEqual([]);
});

test("a partition that was added during a stop is read from its start", async () => {
  const { project, topic, append, keys } = await onKafka();
  await append(0, "a");
  await project.run();
  await project.app.close();
  await withKafkaAdmin((admin) => admin.createPartitions({ topicPartitions: [{ topic, count: 2 }] }));
  await eventually(async () => (await project.log.describe(topic))?.partitions[1]).toMatchObject({ end: 0 });
  await append(1, "xy");
  await project.reopen();
  await project.run();
  expect(await keys()).toEqual([..."axy"]);
});

test("among many streams, a quiet one's new partition is found without a look", async () => {
  setLimits({ membersAtFullPace: 1, safeguardLookMs: 2 ** 30 });
  const { partitionCheckMs } = kafkaLimits;
  Object.assign(kafkaLimits, { partitionCheckMs: 200 });
  onTestFinished(() => void Object.assign(kafkaLimits, { partitionCheckMs }));
  const { project, topic, append, keys } = await onKafka();
  await project.live(async () => {
    await append(0, "a");
    await eventually(keys).toEqual(["a"]);
    await eventually(async () => (await project.app.status()).streams[0].frontier).not.toBeNull();
    await withKafkaAdmin((admin) => admin.createPartitions({ topicPartitions: [{ topic, count: 2 }] }));
    await eventually(async () => (await project.log.describe(topic))?.partitions[1]).toMatchObject({ end: 0 });
    await append(1, "xy");
    await eventually(keys).toEqual([..."axy"]);
  });
});

test("ranges become complete though a transaction is always open, and aborted records never count", async () => {
  const { project, topic, window } = await onKafka();
  const [even, odd] = [await producerOf(topic, freshName()), await producerOf(topic, freshName())];
  let open = await even.begin(1, 2);
  await project.live(async () => {
    for (let turn = 1; turn <= 7; turn++) {
      const next = await (turn % 2 === 0 ? even : odd).begin(10 * turn + 1, 10 * turn + 2);
      await (turn === 2 ? open.abort() : open.commit());
      open = next;
      if (turn !== 2) await eventually(() => window(10 * (turn - 1))).toMatch(/^2 /);
    }
    await eventually(async () => [await window(0), await window(10), await window(20)]).toEqual([
      "2 complete",
      undefined,
      "2 complete",
    ]);
    expect(await window(70)).toBeUndefined();
  });
  await open.abort();
});

test("a run that is to catch up ends while a transaction is open, whose range stays partial", async () => {
  const { project, topic, window } = await onKafka();
  await (await producerOf(topic)).send(1);
  const open = await (await producerOf(topic, freshName())).begin(2);
  await project.run();
  expect(await window(0)).toBe("1 partial");
  await open.abort();
});

test("a first start on a topic that begins at offset 1,000 finds no hole", async () => {
  const { project, topic, window, holes } = await onKafka();
  await (await producerOf(topic)).send(...Array<number>(1000).fill(0), 1, 15);
  await dropBefore(topic, 0, 1000);
  await project.run();
  expect([await holes(), await window(0)]).toEqual([[], "1 complete"]);
});

test("offsets that Kafka drops before the archiver has them are a lost hole", async () => {
  const { project, topic, times, window, holes } = await onKafka();
  const producer = await producerOf(topic);
  await producer.send(1, 2, 11);
  await project.run();
  await project.app.archive();
  await producer.send(14, 15, 16, 27, 28);
  await dropBefore(topic, 0, 5);
  await project.run();
  expect(await times()).toEqual([1, 2, 11, 16, 27, 28]);
  expect(await holes()).toMatchObject([{ kind: "lost", partition: 0, fromOffset: "3", toOffset: "5" }]);
  expect([await window(0), await window(10)]).toEqual(["2 complete", "2 gap"]);
});
