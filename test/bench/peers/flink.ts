import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { quote } from "../../../core/sql/text.ts";
import { freshName } from "../../services.ts";
import { scratch } from "../bench-project.ts";
import * as settings from "./flink-settings.ts";
import { pairs, startJvm } from "./jvm.ts";

const withOptions = (options) =>
  `WITH (${Object.entries(options).map(([name, value]) => `${quote(name)} = ${quote(String(value))}`)})`;
const types = { int: "BIGINT", string: "STRING", timestamp: "TIMESTAMP_LTZ(3)" };

export const columnsOf = (spec) => Object.entries(spec.columns).map(([name, { kind }]) => `\`${name}\` ${types[kind]}`);

/** A record's place in its topic, as columns of a source and of an archive. */
export const positionColumns = {
  read: ["_partition INT METADATA FROM 'partition' VIRTUAL", "_offset BIGINT METADATA FROM 'offset' VIRTUAL"],
  archived: ["_partition INT", "_offset BIGINT"],
};

/** SQL for the rows that a Parquet sink has committed. Only committed files have these names. */
export const committedFiles = (folder) => `FROM read_parquet(${quote(join(folder, "part-*"))})`;

/** A Flink cluster for "batch" jobs, or for streaming ones and tuned for "throughput" or "latency". */
export async function startFlink(goal) {
  const isBatch = goal === "batch";
  const cluster = isBatch
    ? settings.batch
    : { ...settings.streaming, "execution.checkpointing.dir": pathToFileURL(scratch()) };
  const { ask, cpuSeconds, stop } = await startJvm("flink", {
    options: settings.jvmOptions[goal],
    args: pairs(cluster),
  });
  const begin = (statements, jobSettings = {}) =>
    ask("start", ...pairs(jobSettings).map((pair) => `SET ${pair}`), ...statements);
  /** Throws if Flink planned its job to read a topic twice, which we never do. */
  const checkSources = async (statements) => {
    const topics = statements.filter((statement) => statement.includes("scan.startup.mode")).length;
    const sources = Number(await ask("sources"));
    if (sources !== topics) throw new Error(`Flink's job has ${sources} sources for ${topics} topics.`);
  };
  return {
    isBatch,
    /** Resolves once the job runs. */
    async start(statements, jobSettings) {
      await begin(statements, jobSettings);
      await checkSources(statements);
    },
    /** Runs a job that ends, and gives the seconds for which it ran, to its last commit. */
    async run(statements, jobSettings) {
      await begin(statements, jobSettings);
      const time = Number(await ask("finish"));
      await checkSources(statements);
      return time;
    },
    cancel: () => ask("cancel"),
    cpuSeconds,
    stop,
  };
}

/** A stream's topic as a table with the same name and columns. `extras` are further parts of its definition. */
export function sourceTable({ spec }, extras, options = {}) {
  const all = { ...settings.kafkaSource, topic: spec.topic, ...options };
  return `CREATE TABLE ${spec.name} (${[...columnsOf(spec), ...extras]}) ${withOptions(all)}`;
}

export function toParquet(name, folder, columns, query) {
  const options = withOptions({ ...settings.parquetSink, path: pathToFileURL(folder) });
  return [`CREATE TABLE ${name} (${columns}) ${options}`, `INSERT INTO ${name} ${query}`];
}

/** Files take no updates, so each change of a query's rows is written as a row, with its kind in `op`. */
export function changesToParquet(name, folder, columns, query) {
  const changes = `SELECT * FROM TO_CHANGELOG(input => TABLE ${name}_rows)`;
  return [
    `CREATE TEMPORARY VIEW ${name}_rows AS ${query}`,
    ...toParquet(name, folder, `op STRING, ${columns}`, changes),
  ];
}

/** SQL for the rows that those changes leave. */
export const afterChanges = (folder) =>
  `SELECT * EXCLUDE (op) ${committedFiles(folder)} WHERE op IN ('INSERT', 'UPDATE_AFTER')
    EXCEPT ALL SELECT * EXCLUDE (op) ${committedFiles(folder)} WHERE op IN ('DELETE', 'UPDATE_BEFORE')`;

/** Columns with a primary key make a sink of upserts. */
export function toKafka(name, topic, columns, query) {
  const sink = columns.includes("PRIMARY KEY") ? settings.upsertKafkaSink : settings.kafkaSink;
  const options = withOptions({ ...sink, topic, "sink.transactional-id-prefix": freshName("flink") });
  return [`CREATE TABLE ${name} (${columns}) ${options}`, `INSERT INTO ${name} ${query}`];
}
