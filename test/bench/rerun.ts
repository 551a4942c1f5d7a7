import { join } from "node:path";
import { parquet, quote } from "../../core/sql/text.ts";
import { archivedWorkload } from "./archived-workload.ts";
import { bareDuckDb, benchProject, scratch } from "./bench-project.ts";
import { startSpark } from "./peers/spark.ts";
import { report } from "./report.ts";
import { inTurns, millions, seconds } from "./timing.ts";
import { byHand, workload } from "./workload.ts";

/** A re-run over the archive, against one query on the same files in DuckDB and in Spark. All write to Parquet. */
export async function rerun({ scale, runs, peers }) {
  const records = Math.ceil(50e6 * scale);
  const { orders, payments, rollup, reconcile } = workload();
  const { continuum } = await benchProject({ jobs: [rollup, reconcile] }, await archivedWorkload(records));
  const duck = await bareDuckDb();
  const filesOf = async (stream) => (await continuum.catalog(stream, { files: true })).files.map(({ path }) => path);
  const files = { orders: await filesOf(orders), payments: await filesOf(payments) };
  const spark = peers && (await startSpark(files));
  for (const job of [rollup, reconcile]) {
    const [output, sparkOutput] = [join(scratch(), "by-hand.parquet"), scratch()];
    const query = byHand[job.name](parquet(files.orders), parquet(files.payments));
    const expected = `FROM ${parquet([output])}`;
    const duckSide = () => seconds(() => duck.rows(`COPY (${query}) TO ${quote(output)}`));
    const continuumSide = async () => {
      const time = await seconds(() => continuum.rerun(job));
      await duck.check(continuum, job, expected);
      return time;
    };
    const sparkSide = async () => {
      const time = await spark.run(job.name, sparkOutput);
      await duck.same(`Spark's ${job.name}`, `FROM read_parquet(${quote(join(sparkOutput, "*.parquet"))})`, expected);
      return time;
    };
    const [bare, ours, theirs] = await inTurns(runs, [duckSide, continuumSide, spark && sparkSide]);
    const title = `Re-run of ${job.name} over ${millions(records)} orders`;
    report(`B5. ${title}, to bare DuckDB`, ["Continuum", ours], ["DuckDB", bare], 1.15);
    report(`${title}, to Spark`, ["Continuum", ours], ["Spark", theirs], 1 / 3);
  }
  if (spark) await spark.stop();
  duck.close();
  await continuum.close();
}
