import { connect } from "node:net";
import kafkajs from "kafkajs";
import { freshName, kafkaBrokers } from "../../services.ts";
import { answerParent, parentsOptions } from "../live/answer-parent.ts";

// The aggregate as one would write it by hand, exactly once: it consumes, counts in a Map, and produces the changed
// rows and the offsets in one transaction. It keeps no archive, and would lose its counts in a crash.
const { ordersTopic, resultsTopic } = parentsOptions();

// A transaction that begins before the last one has ended everywhere is refused, so the pause must be short.
const retry = { initialRetryTime: 2, maxRetryTime: 4, retries: 5000 };
const client = new kafkajs.Kafka({
  brokers: kafkaBrokers,
  logLevel: kafkajs.logLevel.NOTHING,
  retry,
  socketFactory: ({ host, port, onConnect }) => connect({ host, port, noDelay: true }, onConnect),
});
const groupId = freshName();
const consumer = client.consumer({ groupId, maxWaitTimeInMs: 10 });
const producer = client.producer({
  transactionalId: groupId,
  idempotent: true,
  createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
  retry,
});

const rows = new Map();
const changed = new Set();
const offsets = new Map();
let isCommitting = false;

async function eachBatch({ batch }) {
  for (const { value } of batch.messages) {
    const { at, region } = JSON.parse(value.toString());
    const minute = Math.floor(Date.parse(at) / 60_000) * 60_000;
    const key = `${minute} ${region}`;
    if (!rows.has(key)) rows.set(key, { windowStart: new Date(minute).toISOString(), region, orders: 0 });
    rows.get(key).orders++;
    changed.add(key);
  }
  offsets.set(batch.partition, String(Number(batch.lastOffset()) + 1));
  if (isCommitting) return;
  isCommitting = true;
  // The other partitions of this fetch join the same transaction, and fetching goes on while it commits.
  setImmediate(commitChanges);
}

async function commitChanges() {
  while (changed.size > 0) {
    const messages = [...changed].map((key) => ({ key, value: JSON.stringify(rows.get(key)) }));
    const partitions = [...offsets].map(([partition, offset]) => ({ partition, offset }));
    changed.clear();
    const transaction = await producer.transaction();
    await transaction.send({ topic: resultsTopic, messages });
    await transaction.sendOffsets({ consumerGroupId: groupId, topics: [{ topic: ordersTopic, partitions }] });
    await transaction.commit();
  }
  isCommitting = false;
}

await Promise.all([consumer.connect(), producer.connect()]);
await consumer.subscribe({ topic: ordersTopic, fromBeginning: true });
await consumer.run({ eachBatch, autoCommit: false });
answerParent({}, () => consumer.disconnect());
