import { rmSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../bench-project.ts";
import { emptyTopic, endsOf, kcat, recordsIn } from "../topics.ts";
import {
  afterChanges,
  changesToParquet,
  columnsOf,
  committedFiles,
  positionColumns,
  sourceTable,
  toKafka,
  toParquet,
} from "./flink.ts";
import { aligned, updating } from "./flink-settings.ts";

/** Enough to compile the hot paths: a twentieth of each topic. */
const warmUpShare = 0.05;

/**
 * Flink reading streams from Kafka to their ends, archiving them and running queries, as one job. A query is
 * `{ columns, sql, isUpdating, check }`, where `check` is given SQL for its rows. Warms up, and gives the turn to time.
 */
export async function flinkCatchUp(flink, duck, { streams, queries, drift, settings, archived = true }) {
  const hasUpdates = queries.some((query) => query.isUpdating || hasKey(query));
  const run = async (share) => {
    const folder = scratch();
    const sources = [];
    const sinks = [];
    for (const stream of streams) {
      sources.push(boundedSource(stream, await endsOf(stream.spec.topic), share, { drift, isBatch: flink.isBatch }));
      if (archived) sinks.push(archiveSink(duck, stream.spec, join(folder, stream.spec.name)));
    }
    for (const [at, query] of queries.entries()) {
      sinks.push(await resultsSink(`results${at}`, join(folder, `results${at}`), query));
    }
    const statements = [...sources, ...sinks.flatMap((sink) => sink.statements)];
    const time = await flink.run(statements, { ...(hasUpdates && updating), ...settings });
    if (share === 1) for (const { check } of sinks) await check();
    rmSync(folder, { recursive: true });
    return time;
  };
  await run(warmUpShare);
  return () => run(1);
}

const hasKey = ({ columns }) => columns.includes("PRIMARY KEY");

function archiveSink(duck, spec, folder) {
  const { name, topic } = spec;
  const columns = [...columnsOf(spec), ...positionColumns.archived];
  const archivedCount = `SELECT count(*) ${committedFiles(folder)}`;
  return {
    statements: toParquet(`${name}_archive`, folder, columns, `SELECT * FROM ${name}`),
    check: async () => duck.same(`Flink's ${name}`, archivedCount, `SELECT ${await recordsIn(topic)}`),
  };
}

/** Results go to Parquet, as ours do. Only a query of a few rows has a key, by which they go to a topic of upserts. */
async function resultsSink(name, folder, query) {
  const { columns, sql, isUpdating, check } = query;
  if (hasKey(query)) {
    const topic = await emptyTopic();
    return { statements: toKafka(name, topic, columns, sql), check: async () => check(await lastValues(topic)) };
  }
  if (isUpdating) {
    return { statements: changesToParquet(name, folder, columns, sql), check: () => check(afterChanges(folder)) };
  }
  return { statements: toParquet(name, folder, columns, sql), check: () => check(committedFiles(folder)) };
}

function boundedSource(stream, ends, share, { drift, isBatch }) {
  const offsets = ends.map(({ partition, high }) => `partition:${partition},offset:${Math.ceil(high * share)}`);
  const watermark = `WATERMARK FOR \`at\` AS \`at\` - INTERVAL '${stream.spec.latenessMs / 1000}' SECOND`;
  return sourceTable(stream, [...positionColumns.read, ...(isBatch ? [] : [watermark])], {
    "scan.bounded.mode": "specific-offsets",
    "scan.bounded.specific-offsets": offsets.join(";"),
    ...(drift && aligned(drift)),
  });
}

/** SQL for the last committed value of each key of a topic. Its values are numbers. */
async function lastValues(topic) {
  const { stdout } = await kcat("-C", "-t", topic, "-e", "-q", "-f", "%k\t%s\n");
  const lines = stdout.split("\n").filter(Boolean);
  const values = [...new Map(lines.map((line) => line.split("\t"))).values()].filter(Boolean);
  const selects = values.map((value) => Object.entries(JSON.parse(value)).map(([name, n]) => `${n} AS "${name}"`));
  return selects.map((select) => `SELECT ${select}`).join(" UNION ALL ");
}
