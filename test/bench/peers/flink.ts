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

/** A Flink cluster, tuned for "throughput" or "latency". */
export async function startFlink(goal) {
  const cluster = { ...settings.cluster, "execution.checkpointing.dir": pathToFileURL(scratch()) };
  const { ask, cpuSeconds, stop } = await startJvm("flink", {
    options: settings.jvmOptions[goal],
    args: pairs(cluster),
  });
  return {
    /** Resolves once the job runs. Throws if Flink planned it to read a topic twice, which we never do. */
    async start(statements, jobSettings = {}) {
      const topics = statements.filter((statement) => statement.includes("scan.startup.mode")).length;
      const sources = Number(await ask("start", ...pairs(jobSettings).map((pair) => `SET ${pair}`), ...statements));
      if (sources !== topics) throw new Error(`Flink's job has ${sources} sources for ${topics} topics.`);
    },
    /** Gives the seconds for which the job ran, to its last commit. */
    finish: async () => Number(await ask("finish")),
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

/** Columns with a primary key make a sink of upserts. */
export function toKafka(name, topic, columns, query) {
  const sink = columns.includes("PRIMARY KEY") ? settings.upsertKafkaSink : settings.kafkaSink;
  const options = withOptions({ ...sink, topic, "sink.transactional-id-prefix": freshName("flink") });
  return [`CREATE TABLE ${name} (${columns}) ${options}`, `INSERT INTO ${name} ${query}`];
}
