import { approxDistinct, approxQuantile, collect, hopping, job, stream, t, tumbling } from "continuum-pipeline";
import { expect, test, vi } from "vitest";
import { Fallbacks } from "../../../core/operators/common/evaluation/fallbacks.ts";
import * as reference from "../../reference/sketches.ts";
import { oneProcessExecutor } from "../cluster/one-process-executor.ts";
import { eventually } from "../counting.ts";
import { columnsOnly, type Project, testProject } from "../project.ts";

const visits = stream("visits", { columns: { g: t.int(), x: t.int(), at: t.timestamp() }, time: "at" });
const start = Date.UTC(2026, 0, 1);

/** Archives `size` records. `g` and `x` are SQL, of a record's number `i`. */
async function load(project: Project, size: number, g: string, x = "i"): Promise<void> {
  const file = `${project.root}/visits.parquet`;
  const rows = `SELECT ${g} AS g, ${x} AS x, make_timestamptz((${start} + i) * 1000) AS "at" FROM range(${size}) _(i)`;
  await project.internals.runtime.tasks.run(undefined, ({ sql }) => sql.run(`COPY (${rows}) TO '${file}'`));
  await project.app.ingest(visits, file, { archive: true });
}

test.each([
  [33, 50_000],
  [100, 20_000],
  [2000, 1000],
  [50_000, 100],
])("approxDistinct has its stated errors for a count of %i, over %i groups", async (size, groups) => {
  const counts = visits.groupBy("g").aggregate(({ x }) => ({ n: approxDistinct(x) }));
  const project = await testProject({ jobs: [job("counts", counts)] });
  await load(project, size * groups, `i // ${size}`);
  await project.run();
  const errors = (await project.app.query("counts")).map(({ n }) => Number(n) - size);
  expect(errors).toHaveLength(groups);
  expect(errors.filter((error) => Math.abs(error) > 1 + 0.03 * size).length).toBeLessThanOrEqual(groups / 4000);
  expect(Math.hypot(...errors) / Math.sqrt(groups) / size).toBeLessThan(0.008);
});

test("the sketches and lists of more groups than fit in memory spill, and a hot group is one reject", async () => {
  const [size, groups] = [900_000, 150_000];
  const flow = visits
    .window(tumbling("1d"))
    .groupBy("g")
    .aggregate(({ x }) => ({ n: approxDistinct(x), median: approxQuantile(x, 0.5), all: collect(x) }));
  const project = await testProject({ jobs: [job("daily", flow)], memory: "64MiB" });
  await load(project, size, `CASE WHEN i < ${3 * groups} THEN i % ${groups} ELSE -1 END`);
  const enabling = vi.spyOn(Fallbacks.prototype, "enableFor");
  await project.run();
  expect(enabling.mock.contexts.some((fallbacks) => (fallbacks as Fallbacks).aggregatesDirectly)).toBe(true);
  enabling.mockRestore();
  const rows = await project.app.query("daily");
  expect(rows).toHaveLength(groups);
  for (const { g, n, median, all } of rows.filter((_, at) => at % 100 === 0)) {
    const values = [0, 1, 2].map((round) => Number(g) + round * groups);
    expect([n, median, all]).toEqual([reference.approxDistinct(values), reference.approxQuantile(values, 0.5), values]);
  }
  expect((await project.app.rejects("daily")).rejects).toMatchObject([
    { record: { g: -1 }, reason: expect.stringContaining("over 100,000 values") },
  ]);
});

test("shards' partial aggregates give what one process gives", async () => {
  // With a function and no key, each shard takes some of the records, and the owner merges their partials.
  const flow = visits
    .filter(() => true)
    .window(hopping("20s", "10s"))
    .aggregate(({ x }) => ({ n: approxDistinct(x), high: approxQuantile(x, 0.9), all: collect(x) }));
  const freshness = [{ every: "0ms" as const }];
  const jobs = [job("alone", flow, { freshness }), job("sharded", flow, { shards: 3, freshness })];
  const project = await testProject({ jobs, partitions: 4, executor: oneProcessExecutor() });
  const rowsOf = async (name: string) => (await project.app.query(name)).map(columnsOnly);
  const records = Array.from({ length: 30_000 }, (_, at) => ({ g: 0, x: (at * at) % 9973, at: start + at }));
  await project.live(async () => {
    await project.app.append(visits, records);
    await eventually(async () => (await rowsOf("alone")).flatMap(({ all }) => all).length).toBe(2 * records.length);
    await eventually(() => rowsOf("sharded")).toEqual(await rowsOf("alone"));
  });
  expect(project.warnings).toEqual([]);
});
