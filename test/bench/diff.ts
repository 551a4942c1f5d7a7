import assert from "node:assert/strict";
import { join } from "node:path";
import { count, job, stream, sum, t, tumbling, when } from "../../app/index.ts";
import { parquet, quote } from "../../core/sql/text.ts";
import { bareDuckDb, benchProject, scratch, seedArchive } from "./bench-project.ts";
import { report } from "./report.ts";
import { inTurns, millions, seconds } from "./timing.ts";
import { draw, start } from "./workload.ts";

const customers = 10_000;

const usage = stream("usage", {
  columns: { id: t.int(), customer: t.string(), amount: t.decimal(12, 2), at: t.timestamp() },
  time: "at",
});

/** One record for each customer and hour, so that an hourly job has as many rows as there are records. */
const usageSql = (from, to) => `(SELECT i AS id, 'customer-' || lpad((i % ${customers})::VARCHAR, 5, '0') AS customer,
  (${draw(1, 100_000)} / 100)::DECIMAL(12, 2) AS amount,
  make_timestamptz((${start} + i // ${customers} * 3600000 + ${draw(2, 3_600_000)}) * 1000) AS "at" FROM range(${from}, ${to}) r(i))`;

/** Each side lacks one record in a thousand, and the old one has another amount for one in a hundred. */
const current = usage.where((row) => row.id.mod(1000).ne(1));
const old = usage
  .where((row) => row.id.mod(1000).ne(2))
  .extend((row) => ({ amount: row.amount.add(when(row.id.mod(100).eq(0), 1, 0)) }));
const hourly = (flow) =>
  flow
    .window(tumbling("1h"))
    .groupBy("customer")
    .aggregate((row) => ({ records: count(), amount: sum(row.amount) }));

export const diffJobs = [
  job("hourly", hourly(current)),
  job("old-hourly", hourly(old)),
  job("each", current),
  job("old-each", old),
];

/** A project with those jobs' results, and each job's rows as files. The old script's are in no order. */
export async function diffWorkload(duck, rows, root) {
  const project = await benchProject({ jobs: diffJobs }, root);
  const { continuum } = project;
  await seedArchive(project.runtime, usage, Math.ceil(rows / 0.999), usageSql);
  const folder = root ?? scratch();
  const path = (name) => join(folder, name);
  for (const { name } of diffJobs) {
    await continuum.rerun(name);
    await continuum.queryToParquet(name, path(`${name}.parquet`));
  }
  const script = (name, columns, file) =>
    duck.rows(
      `COPY (SELECT ${columns} FROM ${parquet([path(`${name}.parquet`)])} ORDER BY hash(_id)) TO ${quote(path(file))}`,
    );
  await script("old-hourly", '"windowStart", customer, records, amount', "script.parquet");
  await script("old-hourly", '"windowStart", customer, records, amount', "script.csv");
  await script("old-each", 'id, customer, amount, "at"', "script-each.parquet");
  return { continuum, path };
}

const byWindow = { name: "hourly", key: ["windowStart", "customer"], compared: ["records", "amount"] };
export const diffCases = [
  {
    ...byWindow,
    title: "a job",
    file: "old-hourly.parquet",
    other: "old-hourly",
    compared: ["windowEnd", ...byWindow.compared],
  },
  { ...byWindow, title: "Parquet", file: "script.parquet" },
  { ...byWindow, title: "CSV", file: "script.csv" },
  {
    name: "each",
    key: ["id"],
    compared: ["customer", "amount", "at"],
    title: "Parquet by --key",
    file: "script-each.parquet",
  },
];

/** One full join that gives the three counts. It checks no key, and lists no row. */
export function diffByHand(path, { name, key, compared, file }) {
  const differs = compared.map((column) => `a."${column}" IS DISTINCT FROM b."${column}"`).join(" OR ");
  const [inJob, inOther] = ["a", "b"].map((side) => `${side}."${key[0]}" IS NOT NULL`);
  return `SELECT count(*) FILTER (NOT ${inOther})::INTEGER AS added, count(*) FILTER (NOT ${inJob})::INTEGER AS removed,
    count(*) FILTER (${inJob} AND ${inOther} AND (${differs}))::INTEGER AS changed
    FROM ${quote(path(`${name}.parquet`))} a FULL JOIN ${quote(path(file))} b
    ON ${key.map((column) => `a."${column}" = b."${column}"`).join(" AND ")}`;
}

/** `diff` within the default `memory`, against the same join in a DuckDB that may use all of the machine's. */
export async function diff({ scale, runs }) {
  const rows = Math.ceil(10e6 * scale);
  const duck = await bareDuckDb();
  const { continuum, path } = await diffWorkload(duck, rows);
  for (const each of diffCases) {
    let expected = {};
    const duckSide = () =>
      seconds(async () => {
        [expected] = await duck.rows(diffByHand(path, each));
      });
    const continuumSide = () =>
      seconds(async () => {
        const { added, changed, removed } = await continuum.diff(each.name, each.other ?? path(each.file), {
          key: each.key,
        });
        assert.deepEqual({ added, changed, removed }, { ...expected });
        assert(added > 0 && changed > 0 && removed > 0);
      });
    const [bare, ours] = await inTurns(runs, [duckSide, continuumSide]);
    report(
      `Diff of ${millions(rows)} rows against ${each.title}, to bare DuckDB`,
      ["Continuum", ours],
      ["DuckDB", bare],
      2,
    );
  }
  duck.close();
  await continuum.close();
}
