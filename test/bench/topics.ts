import { execFile } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { isoText } from "../../core/sql/convert.ts";
import { quote } from "../../core/sql/text.ts";
import { paths } from "../../infra/services/settings.ts";
import { freshTopic, kafkaBrokers, withKafkaAdmin } from "../services.ts";
import { scratch } from "./bench-project.ts";

export const partitions = 4;
const topics = new Map();

export function kcat(...options) {
  return promisify(execFile)(paths.kcat, ["-b", kafkaBrokers.join(), ...options]);
}

/** A topic of generated records as uncompressed JSON, dealt to its partitions in turn. Made once in a run. */
export async function filledTopic(duck, records, rowsSql) {
  const key = `${rowsSql.name} ${records}`;
  if (topics.has(key)) return topics.get(key);
  const topic = await freshTopic({ partitions });
  topics.set(key, topic);
  const file = join(scratch(), "messages.jsonl");
  for (let partition = 0; partition < partitions; partition++) {
    const rows = `SELECT * REPLACE (${isoText('"at"')} AS "at") FROM ${rowsSql(0, records)} WHERE #1 % ${partitions} = ${partition}`;
    await duck.rows(`COPY (${rows}) TO ${quote(file)} (FORMAT json)`);
    await kcat("-P", "-t", topic, "-p", String(partition), "-X", "linger.ms=50", "-X", "batch.size=262144", "-l", file);
  }
  rmSync(file);
  return topic;
}

export async function emptyTopic() {
  const topic = await freshTopic({ partitions });
  topics.set(topic, topic);
  return topic;
}

export async function deleteTopics() {
  if (topics.size > 0) await withKafkaAdmin((admin) => admin.deleteTopics({ topics: [...topics.values()] }));
  topics.clear();
}
