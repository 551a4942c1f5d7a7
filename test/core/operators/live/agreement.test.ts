import * as api from "continuum-pipeline";
import { job, stream, sum, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { afterTicks, expectRerunToAgree } from "./batches.ts";

const columns = { at: t.timestamp(), id: t.int(), x: t.float(), n: t.int() };
const readings = stream("readings", { columns, time: "at" });
const reading = (id: number, more = {}) => ({ at: new Date(id), id, x: 0, n: 0, ...more });

/** A later reading with the same id retracts the earlier one. */
const corrected = readings
  .window(tumbling("1h"))
  .groupBy("id")
  .aggregate((row) => ({ x: api.last(row.x), n: api.last(row.n) }));
const correction = (id: number, more = {}) => reading(id, { at: new Date(100_000 + id), ...more });

test.each([[[1e20, 1, -1e20, 0.1]], [[0.1, -1e20, 1e20, 1]], [[1, 0.1, 1e20, -1e20]]])(
  "a live sum of floats is rounded only once, whatever their order: %j",
  async (values) => {
    const project = await testProject({
      jobs: [
        job(
          "subject",
          readings.groupBy().aggregate((row) => ({ total: sum(row.x) })),
        ),
      ],
    });
    for (const [id, x] of values.entries()) {
      await project.app.append(readings, [reading(id, { x })]);
      expect((await runBy(project, "tick")).at(-1)).toBe("tick");
    }
    expect(await project.app.query("subject")).toMatchObject([{ total: 1.1 }]);
  },
);

test("a huge float that is retracted leaves the small ones, even from filled state", async () => {
  const total = corrected.groupBy().aggregate((row) => ({ total: sum(row.x) }));
  const batches = [
    [reading(0, { x: 1e300 }), reading(1, { x: 0.25 })],
    [reading(2, { x: 1 })],
    [correction(0, { x: 2 })],
  ];
  expect((await afterTicks(total, readings, batches)).rows).toMatchObject([{ total: 3.25 }]);
});

const everyAggregate = (row) => ({
  rows: api.count(),
  sum: sum(row.n),
  avg: api.avg(row.n),
  ...Object.fromEntries(
    ["x", "n"].flatMap((column) => [
      ...[api.count, api.min, api.max, api.first, api.last, api.countDistinct, api.stddev].map((aggregate, at) => [
        `${column} ${at}`,
        aggregate(row[column]),
      ]),
      [`quantile ${column}`, api.quantile(row[column], 0.37)],
      [`nthLargest ${column}`, api.nthLargest(row[column], 3)],
      [`nthSmallest ${column}`, api.nthSmallest(row[column], 3)],
    ]),
  ),
});

test.each([
  ["only added", readings],
  ["also retracted", corrected],
])("live aggregates are exactly a re-run's, as a group whose rows are %s passes 256 values", async (_, input) => {
  const project = await testProject({ jobs: [job("subject", input.groupBy().aggregate(everyAggregate))] });
  const values = (seed: number) => ({ x: Math.sin(seed) * 10 ** (seed % 7), n: (seed * 7919) % 1009 });
  const some = (from: number, length: number, make) => Array.from({ length }, (_, at) => make(from + at));
  const added = (id: number) => reading(id, values(id));
  await project.app.append(readings, some(0, 240, added));
  await project.run();
  const batches = [
    ["tick", some(240, 10, added)],
    ["push", some(250, 300, added)],
    ["tick", [reading(550, { x: 1e18 }), ...some(0, 40, (id) => correction(id, values(id + 999)))]],
    ["tick", [correction(550, { x: 0.5 })]],
  ] as const;
  for (const [path, batch] of batches) {
    await project.app.append(readings, batch);
    expect(await runBy(project, path)).toEqual([path]);
    await expectRerunToAgree(project);
  }
});

const large = 2 ** 52;
function refuseLarge({ n }) {
  if (n === large) throw new Error(`${n} is too large`);
  return { n };
}

test.each([
  ["an overflow in a column", corrected.select((row) => ({ n: row.n.mul(4) })), 2],
  ["an overflow in a condition", corrected.where((row) => row.n.mul(row.n).gt(0)), 2],
  ["a template that fails", corrected.select((row) => ({ n: api.sql`${row.n}::INTEGER`.as(t.int()) })), 2],
  ["a function that throws", corrected.map({ n: t.int() }, refuseLarge), 2],
  [
    "a process that throws",
    corrected.process("p", { columns: { n: t.int() }, onEvent: (row, _, emit) => emit(refuseLarge(row)) }),
    2,
  ],
  ["a sum that overflows", corrected.window(tumbling("1d")).aggregate((row) => ({ n: sum(row.n) })), 1],
  ["a sum over all time that overflows", corrected.groupBy().aggregate((row) => ({ n: sum(row.n) })), 1],
  ["a session's sum that overflows", corrected.window(api.session("1m")).aggregate((row) => ({ n: sum(row.n) })), 1],
])("%s is the same reject live as in a re-run, until it is retracted", async (_, flow, rejects) => {
  const project = await testProject({ jobs: [job("subject", flow)] });
  await project.app.append(readings, [reading(0, { n: 1 })]);
  await project.run();
  const rejectsAfter = async (...batch: object[]) => {
    await project.app.append(readings, batch);
    expect(await runBy(project, "tick")).toEqual(["tick"]);
    return (await expectRerunToAgree(project)).rejects;
  };
  expect(await rejectsAfter(reading(1, { n: large }), reading(2, { n: large }))).toHaveLength(rejects);
  expect(await rejectsAfter(correction(0, { n: 0 }))).toHaveLength(rejects);
  expect(await rejectsAfter(correction(1, { n: 1 }), correction(2, { n: 1 }))).toEqual([]);
});

test("rows that swap groups in one tick stay in the top of sessions that start together", async () => {
  const best = corrected
    .window(api.session("1m"))
    .groupBy("n")
    .top(1, { by: (row) => row.x });
  const batches = [
    [reading(0, { n: 1 }), reading(1, { n: 2 })],
    [correction(0, { n: 2 }), correction(1, { n: 1 })],
  ];
  expect((await afterTicks(best, readings, batches)).rows).toMatchObject([
    { id: 0, n: 2 },
    { id: 1, n: 1 },
  ]);
});
