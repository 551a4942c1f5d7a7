import { execFile } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { isoText } from "../../core/sql/convert.ts";
import { quote } from "../../core/sql/text.ts";
import { paths } from "../../infra/services/settings.ts";
import { freshTopic, kafkaBrokers, withKafkaAdmin } from "../services.ts";
import { scratch } from "./bench-project.ts";
import { ordersSql, paymentsSql } from "./workload.ts";

export const partitions = 4;
const topics = new Map();
/** Idempotence keeps the order of a partition if a request is tried again. */
const fillFast = ["linger.ms=50", "batch.size=262144", "enable.idempotence=true"];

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
    const rows = `SELECT ${columns} FROM ${rowsSql(0, records)} r WHERE epoch_ms(r."at") % ${partitions} = ${partition}`;
    await duck.rows(`COPY (${rows} ${orderBy ? `ORDER BY ${orderBy}` : ""}) TO ${quote(file)} (FORMAT json)`);
    await kcat(
      "-P",
      "-t",
      topic,
      "-p",
      String(partition),
      ...fillFast.flatMap((setting) => ["-X", setting]),
      "-l",
      file,
    );
  }
  rmSync(file);
  return topic;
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

export async function emptyTopic(count = partitions) {
  const topic = await freshTopic({ partitions: count });
  topics.set(topic, topic);
  return topic;
}

let deleting: Promise<void> | undefined;

/** Ends the run's use of Kafka. A second call waits for the first. */
export function deleteTopics() {
  const names = [...topics.values()];
  deleting ??= names.length > 0 ? withKafkaAdmin((admin) => admin.deleteTopics({ topics: names })) : Promise.resolve();
  return deleting;
}
