import { linkSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { host } from "../../../infra/services/settings.ts";
import { scratch } from "../bench-project.ts";
import { startJvm } from "./jvm.ts";

const jvmOptions = ["-Xms8g", "-Xmx8g", "-XX:+UseParallelGC"];

/** Every setting in which Spark differs from its defaults. Adaptive execution and the vectorized reader are on. */
const settings = {
  "spark.master": `local[${availableParallelism()}]`,
  "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
  // The default of 200 is for a cluster. These are small enough to hash in memory, and Spark merges the smallest.
  "spark.sql.shuffle.partitions": 32,
  "spark.sql.join.preferSortMergeJoin": false,
  "spark.shuffle.file.buffer": "1m",
  "spark.sql.session.timeZone": "UTC",
  "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
  "spark.driver.host": host,
  "spark.driver.bindAddress": host,
  "spark.ui.enabled": false,
  "spark.ui.showConsoleProgress": false,
};

const minute = "timestamp_micros(unix_micros(o.at) DIV 60000000 * 60000000)";
const queries = {
  rollup: `SELECT ${minute} AS windowStart, region, count(*) AS orders, sum(cents) AS cents FROM orders o GROUP BY ALL`,
  reconcile: `SELECT /*+ SHUFFLE_HASH(p) */ ${minute} AS windowStart, region, count(*) AS orders, count(p.orderId) AS paid
    FROM orders o LEFT JOIN payments p ON o.id = p.orderId AND p.at BETWEEN o.at AND o.at + INTERVAL 15 MINUTES GROUP BY ALL`,
};

/** Spark SQL over lists of Parquet files, by table. Listing them is not timed. */
export async function startSpark(tables) {
  const options = [...jvmOptions, ...Object.entries(settings).map(([name, value]) => `-D${name}=${value}`)];
  const { ask, stop } = await startJvm("spark", { options, env: { SPARK_LOCAL_IP: host } });
  for (const [table, files] of Object.entries(tables)) {
    const folder = scratch();
    for (const [at, file] of files.entries()) linkSync(file, join(folder, `${at}.parquet`));
    await ask(`CREATE TEMPORARY VIEW ${table} USING parquet OPTIONS (path ${JSON.stringify(folder)})`);
  }
  return {
    /** Writes a query's results to a folder as Parquet, and gives the seconds. */
    run: async (query, folder) =>
      Number(await ask(`INSERT OVERWRITE DIRECTORY ${JSON.stringify(folder)} USING parquet ${queries[query]}`)),
    stop,
  };
}
