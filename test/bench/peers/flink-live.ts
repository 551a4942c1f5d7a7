import { scratch } from "../bench-project.ts";
import { workload } from "../workload.ts";
import { columnsOf, committedFiles, positionColumns, sourceTable, startFlink, toKafka, toParquet } from "./flink.ts";
import { lowLatency, miniBatch, underOneSecond } from "./flink-settings.ts";
import { liveInFlink } from "./flink-workload.ts";

/** Flink as an engine for the jobs whose latency is measured. */
export async function startLiveFlink() {
  const flink = await startFlink("latency");
  return {
    name: "Flink",
    async start(kind, topics) {
      const { orders, payments } = workload(topics);
      const { columns, sql } = liveInFlink[kind];
      const sources = [sourceTable(orders, ["arrived AS PROCTIME()"])];
      if (kind === "join") sources.push(sourceTable(payments, []));
      const settings = { ...lowLatency, ...(kind !== "process" && miniBatch) };
      await flink.start([...sources, ...toKafka("results", topics.resultsTopic, columns, sql)], settings);
      return { cpuSeconds: flink.cpuSeconds, stop: flink.cancel };
    },
    stop: flink.stop,
  };
}

/** Flink as an engine for Rollup at a high rate, with every order also archived to Parquet. */
export async function startArchivingFlink(duck) {
  const flink = await startFlink("throughput");
  return {
    name: "Flink",
    async start(kind, topics) {
      const { orders } = workload(topics);
      const { columns, sql } = liveInFlink[kind];
      const folder = scratch();
      const archiveColumns = [...columnsOf(orders.spec), ...positionColumns.archived];
      const statements = [
        sourceTable(orders, positionColumns.read),
        ...toParquet("orders_archive", folder, archiveColumns, "SELECT * FROM orders"),
        ...toKafka("results", topics.resultsTopic, columns, sql),
      ];
      await flink.start(statements, { ...underOneSecond, ...miniBatch });
      const archived = async () => Number((await duck.rows(`SELECT count(*) AS n ${committedFiles(folder)}`))[0].n);
      return { cpuSeconds: flink.cpuSeconds, archived, stop: flink.cancel };
    },
    stop: flink.stop,
  };
}
