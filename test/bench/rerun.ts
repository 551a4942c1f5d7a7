import { join } from "node:path";
import { parquet, quote } from "../../core/sql/text.ts";
import { bareDuckDb, benchProject, seedArchive } from "./bench-project.ts";
import { inTurns, millions, report, seconds } from "./timing.ts";
import { byHand, ordersSql, paymentsSql, workload } from "./workload.ts";

/** A re-run over the archive, against one query on the same files. Both write their results to Parquet. */
export async function rerun({ scale, runs }) {
  const records = Math.ceil(50e6 * scale);
  const { orders, payments, rollup, reconcile } = workload();
  const { continuum, runtime, root, remove } = await benchProject({ jobs: [rollup, reconcile] });
  const duck = await bareDuckDb();
  await seedArchive(runtime, orders, records, ordersSql);
  await seedArchive(runtime, payments, records, paymentsSql);
  const filesOf = async (stream) =>
    parquet((await continuum.catalog(stream, { files: true })).files.map(({ path }) => path));
  const files = [await filesOf(orders), await filesOf(payments)];
  for (const job of [rollup, reconcile]) {
    const output = join(root, "by-hand.parquet");
    const [ours, bare] = await inTurns(runs, [
      () => seconds(() => continuum.rerun(job)),
      () => seconds(() => duck.rows(`COPY (${byHand[job.name](...files)}) TO ${quote(output)}`)),
    ]);
    await duck.check(continuum, job, `FROM ${parquet([output])}`);
    report(
      `Re-run of ${job.name} over ${millions(records)} orders, to bare DuckDB`,
      ["Continuum", ours],
      ["DuckDB", bare],
      1.5,
    );
  }
  duck.close();
  await remove();
}
