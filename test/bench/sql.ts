import assert from "node:assert/strict";
import { parquet } from "../../core/sql/text.ts";
import { archivedWorkload } from "./archived-workload.ts";
import { bareDuckDb, benchProject } from "./bench-project.ts";
import { report } from "./report.ts";
import { inTurns, millions, seconds } from "./timing.ts";
import { start, workload } from "./workload.ts";

/** A tenth of the orders' time, from the middle of it. They come every 2 ms. */
function middleOf(records) {
  const [from, to] = [0.5, 0.6].map((share) => new Date(start + Math.round(records * 2 * share)).toISOString());
  return { from, to };
}

/** Each has the range of the files that it needs. */
function casesOf(records) {
  const range = middleOf(records);
  return [
    {
      title: "totals by region",
      query: "SELECT region, count(*) AS orders, sum(cents)::BIGINT AS cents FROM orders GROUP BY ALL ORDER BY ALL",
    },
    {
      title: "top customers in a tenth of the time",
      range,
      query: `SELECT customer, sum(cents)::BIGINT AS cents FROM orders WHERE "at" >= '${range.from}' AND "at" < '${range.to}'
        GROUP BY ALL ORDER BY cents DESC, customer LIMIT 100`,
    },
    {
      title: "a join with payments",
      // It needs more than our default `memory`, and a bare DuckDB takes most of the machine's.
      spills: true,
      query: `SELECT region, count(*) AS orders, count(p."orderId") AS paid
        FROM orders o LEFT JOIN payments p ON o.id = p."orderId" GROUP BY ALL ORDER BY ALL`,
    },
  ];
}

/** `sql` against the same text in an open DuckDB, which is handed just the files that the query needs. */
export async function sql({ scale, runs }) {
  const records = Math.ceil(50e6 * scale);
  const { rollup, reconcile } = workload();
  const { continuum, runtime } = await benchProject({ jobs: [rollup, reconcile] }, await archivedWorkload(records));
  const duck = await bareDuckDb();
  const asText = (rows) => rows.map((row) => Object.values(row).join());
  for (const { title, query, range, spills } of casesOf(records)) {
    for (const name of ["orders", "payments"]) {
      const { files } = await continuum.catalog(name, { ...range, files: true });
      await duck.rows(`CREATE OR REPLACE VIEW ${name} AS FROM ${parquet(files.map(({ path }) => path))}`);
    }
    let expected = [];
    const duckSide = () =>
      seconds(async () => {
        expected = await duck.rows(query);
      });
    const continuumSide = () =>
      seconds(async () => {
        assert.deepEqual(asText((await continuum.sql(query)).rows), asText(expected));
        assert(expected.length > 0);
      });
    const [bare, ours] = await inTurns(runs, [duckSide, continuumSide]);
    report(
      `SQL over ${millions(records)} orders, ${title}, to bare DuckDB`,
      ["Continuum", ours],
      ["DuckDB", bare],
      1.3,
    );
    if (!spills) continue;
    await duck.rows(`SET memory_limit = '${runtime.memory.queryBytes}B'`);
    const [held, again] = await inTurns(runs, [duckSide, continuumSide]);
    report(
      `SQL over ${millions(records)} orders, ${title}, to DuckDB in the same memory`,
      ["Continuum", again],
      ["DuckDB", held],
      1.3,
    );
  }
  duck.close();
  await continuum.close();
}
