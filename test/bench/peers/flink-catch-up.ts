import { rmSync } from "node:fs";
import { join } from "node:path";
import { withKafkaAdmin } from "../../services.ts";
import { scratch } from "../bench-project.ts";
import { emptyTopic, kcat } from "../topics.ts";
import { columnsOf, committedFiles, positionColumns, sourceTable, toKafka, toParquet } from "./flink.ts";
import { aligned, miniBatch } from "./flink-settings.ts";

/** Enough to compile the hot paths: a twentieth of each topic. */
const warmUpShare = 0.05;

/**
 * Flink reading streams from Kafka to their ends, archiving them and running queries, as one job. A query is
 * `{ columns, sql, check }`, where `check` is given SQL for its rows. Warms up, and gives the turn to time.
 */
export async function flinkCatchUp(flink, duck, { streams, queries, drift, archived = true }) {
  const run = async (share) => {
    const folder = scratch();
    const statements = [];
    const checks = [];
    for (const stream of streams) {
      const { name, topic } = stream.spec;
      const ends = await withKafkaAdmin((admin) => admin.fetchTopicOffsets(topic));
      statements.push(boundedSource(stream, ends, share, drift));
      if (!archived) continue;
      const columns = [...columnsOf(stream.spec), ...positionColumns.archived];
      statements.push(...toParquet(`${name}_archive`, join(folder, name), columns, `SELECT * FROM ${name}`));
      const records = ends.reduce((sum, { high }) => sum + Number(high), 0);
      checks.push(() => duck.same(`Flink's ${name}`, `SELECT count(*) ${parts(folder, name)}`, `SELECT ${records}`));
    }
    for (const [at, { columns, sql, check }] of queries.entries()) {
      const name = `results${at}`;
      // Flink can't write updates to files.
      const topic = isUpdating({ columns }) && (await emptyTopic());
      statements.push(
        ...(topic ? toKafka(name, topic, columns, sql) : toParquet(name, join(folder, name), columns, sql)),
      );
      checks.push(async () => check(topic ? await lastValues(topic) : parts(folder, name)));
    }
    await flink.start(statements, queries.some(isUpdating) ? miniBatch : {});
    const time = await flink.finish();
    if (share === 1) for (const check of checks) await check();
    rmSync(folder, { recursive: true });
    return time;
  };
  await run(warmUpShare);
  return () => run(1);
}

const isUpdating = ({ columns }) => columns.includes("PRIMARY KEY");

const parts = (folder, name) => committedFiles(join(folder, name));

function boundedSource(stream, ends, share, drift) {
  const offsets = ends.map(({ partition, high }) => `partition:${partition},offset:${Math.ceil(high * share)}`);
  const extras = [
    ...positionColumns.read,
    `WATERMARK FOR \`at\` AS \`at\` - INTERVAL '${stream.spec.latenessMs / 1000}' SECOND`,
  ];
  return sourceTable(stream, extras, {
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
