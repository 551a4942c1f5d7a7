import { execFile } from "node:child_process";
import { appendFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { kafka } from "../../app/index.ts";
import { systemClock } from "../../connectors/system-clock/system-clock.ts";
import { isoText } from "../../core/sql/convert.ts";
import { quote } from "../../core/sql/text.ts";
import { paths } from "../../infra/services/settings.ts";
import { freshName, freshTopic, kafkaBrokers, withKafkaAdmin } from "../services.ts";
import { scratch } from "./bench-project.ts";
import { until } from "./timing.ts";
import { ordersSql, paymentsSql } from "./workload.ts";

export const partitions = 4;
const topics = new Map();
/** About how long the broker works on a deleted topic after it has answered. */
const removalMs = 5;
/** Idempotence keeps the order of a partition if a request is tried again. */
const fillFast = ["linger.ms=50", "batch.size=262144", "enable.idempotence=true"];
/** A binary message may hold a newline, so kcat is told to split a file at this. */
const binaryDelimiter = "<end of message>";
const encodedAtOnce = 200_000;

export function kcat(...options) {
  return promisify(execFile)(paths.kcat, ["-b", kafkaBrokers.join(), ...options], { maxBuffer: 1 << 28 });
}

/**
 * A topic of generated records as uncompressed JSON, spread evenly over its partitions, in the generator's
 * order unless `orderBy` gives another. Made once in a run.
 */
export async function filledTopic(duck, records, rowsSql, orderBy) {
  const key = `${rowsSql.name} ${records}`;
  if (topics.has(key)) return topics.get(key);
  const topic = await freshTopic({ partitions });
  topics.set(key, topic);
  const file = join(scratch(), "messages.jsonl");
  const described = await duck.rows(`DESCRIBE FROM ${rowsSql(0, 0)}`);
  const columns = described.map(({ column_name: name, column_type: type }) =>
    type.startsWith("TIMESTAMP") ? `${isoText(`r."${name}"`)} AS "${name}"` : `r."${name}"`,
  );
  for (let partition = 0; partition < partitions; partition++) {
    const rows = `SELECT ${columns} FROM ${rowsSql(0, records)} r WHERE ${isIn(partition)}`;
    await duck.rows(`COPY (${rows} ${orderBy ? `ORDER BY ${orderBy}` : ""}) TO ${quote(file)} (FORMAT json)`);
    await produceFile(topic, partition, file);
  }
  rmSync(file);
  return topic;
}

/** The same records in the same places, as the bytes that `encode` makes of each. */
export async function encodedTopic(duck, records, rowsSql, encode) {
  const topic = await emptyTopic();
  const file = join(scratch(), "messages.bin");
  const after = Buffer.from(binaryDelimiter);
  for (let partition = 0; partition < partitions; partition++) {
    writeFileSync(file, "");
    for (let from = 0; from < records; from += encodedAtOnce) {
      const to = Math.min(from + encodedAtOnce, records);
      const rows = await duck.rows(`FROM ${rowsSql(from, to)} r WHERE ${isIn(partition)}`);
      appendFileSync(file, Buffer.concat(rows.flatMap((row) => [encode(row), after])));
    }
    await produceFile(topic, partition, file, "-D", binaryDelimiter);
  }
  rmSync(file);
  return topic;
}

const isIn = (partition) => `epoch_ms(r."at") % ${partitions} = ${partition}`;

function produceFile(topic, partition, file, ...options) {
  const settings = fillFast.flatMap((setting) => ["-X", setting]);
  return kcat("-P", "-t", topic, "-p", String(partition), ...settings, ...options, "-l", file);
}

/** The topics of some orders and their payments. A payment, like an order, is up to 2 s out of order. */
export async function workloadTopics(duck, records) {
  const arrival = `epoch_ms(r."at") + (hash("orderId") % 2000)::BIGINT`;
  return {
    ordersTopic: await filledTopic(duck, records, ordersSql),
    paymentsTopic: await filledTopic(duck, records, paymentsSql, arrival),
    paymentsLateness: "2s",
  };
}

export const endsOf = (topic) => withKafkaAdmin((admin) => admin.fetchTopicOffsets(topic));

export const recordsIn = async (topic) => (await endsOf(topic)).reduce((sum, { high }) => sum + Number(high), 0);

export async function emptyTopic(count = partitions) {
  const topic = await freshTopic({ partitions: count });
  topics.set(topic, topic);
  return topic;
}

/** Topics of one partition each. They are made in one request, since a thousand would take minutes one by one. */
export async function emptyTopics(count) {
  const names = Array.from({ length: count }, () => freshName());
  const configEntries = [{ name: "retention.ms", value: "-1" }];
  const request = names.map((topic) => ({ topic, numPartitions: 1, configEntries }));
  await withKafkaAdmin((admin) => admin.createTopics({ topics: request, waitForLeaders: false, timeout: 30_000 }));
  adoptTopics(names);
  // The broker opens the partitions some time after the controller accepts them, and in no particular order.
  const log = await connectLog();
  for (const name of names) {
    const isOpen = async () => (await log.describe(name))?.partitions[0].end === 0;
    await until(isOpen, () => `The broker never opened topic ${name}.`);
  }
  await log.close();
  return names;
}

/** Our own client of Kafka, which costs far less than kafkajs. */
export function connectLog() {
  return kafka({ brokers: kafkaBrokers }).connect({ root: ".", directory: ".", clock: systemClock });
}

/** Has these topics deleted with those that were made here. */
export function adoptTopics(names) {
  for (const name of names) topics.set(name, name);
}

/** Does the work, and then deletes the topics that it made, so that they don't weigh on the next measure's broker. */
export async function withTopics(work) {
  const before = new Set(topics.keys());
  const result = await work();
  const made = [...topics.keys()].filter((key) => !before.has(key));
  await deleteByKeys(made);
  await setTimeout(made.length * removalMs);
  return result;
}

async function deleteByKeys(keys) {
  const names = keys.map((key) => topics.get(key));
  for (const key of keys) topics.delete(key);
  if (names.length > 0) await withKafkaAdmin((admin) => admin.deleteTopics({ topics: names, timeout: 30_000 }));
}

let deleting: Promise<void> | undefined;

/** Ends the run's use of Kafka. A second call waits for the first. */
export function deleteTopics() {
  deleting ??= deleteByKeys([...topics.keys()]);
  return deleting;
}
