import pg from "pg";
import type { Row } from "../../../../core/base/schema/values.ts";
import type { Log } from "../../../../core/ports/log.ts";
import { readTopic, stateOf } from "../../../connectors/collected-records.ts";
import { eventually } from "../../../connectors/kafka/broker.ts";

export async function select(url: string, text: string): Promise<Row[]> {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

/** Each committed change of a topic. A commit's markers land a moment after it returns, so this waits for them. */
export async function changesIn(log: Log, topic: string): Promise<[key: string, row: Row | null][]> {
  await eventually(async () => (await stateOf(log, topic)).partitions.every(({ stable, end }) => stable === end)).toBe(
    true,
  );
  return (await readTopic(log, topic))
    .flat()
    .map(({ key, value }) => [String(key), value && JSON.parse(String(value))]);
}

/** What compaction would leave. */
export function latestOf(changes: readonly [string, Row | null][]): Record<string, Row> {
  return Object.fromEntries([...new Map(changes)].filter((change): change is [string, Row] => change[1] !== null));
}
