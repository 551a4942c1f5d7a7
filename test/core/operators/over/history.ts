import * as api from "continuum-pipeline";
import { expect } from "vitest";
import { spill, statesOf } from "../../operator-states.ts";
import { runBy } from "../../paths.ts";
import { columnsOnly, testProject } from "../../project.ts";
import { expectRerunToAgree } from "../live/batches.ts";

const { t } = api;

const readings = api.stream("readings", {
  columns: {
    key: t.string().nullable(),
    n: t.int().nullable(),
    big: t.bigint(),
    money: t.decimal(20, 2).nullable(),
    float: t.float(),
    text: t.string(),
    pair: t.struct({ a: t.int(), b: t.list(t.string()) }).nullable(),
    at: t.timestamp(),
  },
  time: "at",
});

/** A float's sum has eighths only, since DuckDB would round any other differently. */
function everyAggregate(row) {
  return {
    rows: api.count(),
    counted: api.count(row.n),
    sum: api.sum(row.n),
    bigSum: api.sum(row.big),
    moneySum: api.sum(row.money),
    floatSum: api.sum(row.float),
    avg: api.avg(row.n),
    moneyAvg: api.avg(row.money),
    min: api.min(row.text),
    max: api.max(row.at),
    first: api.first(row.pair),
    last: api.last(row.money),
    second: api.nthLargest(row.float, 2),
    twentieth: api.nthSmallest(row.n, 20),
    distinct: api.countDistinct(row.pair),
    quantile: api.quantile(row.money, 0.37),
    stddev: api.stddev(row.float.div(3)),
    approxDistinct: api.approxDistinct(row.text),
    approxQuantile: api.approxQuantile(row.float, 0.9),
    collected: api.collect(api.when(row.n.gt(95), row.text, null)),
  };
}

/** Makes the same records every time. Most are for one key, several share each time, and some are `lateMs` late. */
function recordsFrom(from: number, length: number, lateMs: number) {
  return Array.from({ length }, (_, index) => {
    const id = from + index;
    const mixed = (Math.imul(id + 1, 2654435761) >>> 8) % 1009;
    return {
      key: ["a", "a", "a", "a", "a", "a", "b", null][mixed % 8],
      n: mixed % 7 === 0 ? null : mixed % 101,
      big: BigInt(mixed) * 10n ** 12n + 1n,
      money: mixed % 5 === 0 ? null : `${mixed * 10 ** 9}.${mixed % 100}`,
      float: (mixed - 500) / 8,
      text: `é${mixed}`,
      pair: mixed % 3 === 0 ? null : { a: mixed % 11, b: [`${mixed % 2}`] },
      at: 1_000_000 + 10 * Math.floor(id / 3) - (index % 9 === 4 ? mixed % (lateMs + 1) : 0),
    };
  });
}

/**
 * Computes every aggregate over a first batch in bulk, and over each later one by a tick. The rows must be a re-run's, to
 * the last bit, and each key's last row must have what `aggregate` makes of its frame.
 */
export async function expectEveryAggregateToAgree(
  withinMs: number,
  batches: [length: number, lateMs: number][],
  { retracts = false } = {},
) {
  // A late record then takes the place of one that came after it.
  const input = retracts ? readings.distinct({ by: "n", within: "100ms" }) : readings;
  const within = withinMs === Infinity ? "forever" : `${withinMs}ms`;
  const flow = input.over({ by: "key", within }, (row) => ({
    ...everyAggregate(row),
    before: api.previous(row.pair),
  }));
  const records = [];
  const added = batches.map(([length, lateMs]) => {
    const batch = recordsFrom(records.length, length, lateMs);
    records.push(...batch);
    return batch;
  });
  const project = await testProject({ jobs: [api.job("subject", flow)] });
  for (const [at, batch] of added.entries()) {
    const path = at === 0 ? "bulk" : "tick";
    if (at % 3 === 2) for (const state of statesOf(project)) spill(state);
    await project.app.append(readings, batch);
    expect(await runBy(project, path), `batch ${at}`).toEqual([path]);
  }
  expect(project.warnings).toEqual([]);
  const { rows } = await expectRerunToAgree(project);
  expect(rows.length === records.length).toBe(!retracts);

  const last = rows.findLast(({ key }) => key === "a");
  const lastFrame = input.where((row) => row.key.eq("a").and(row.at.gt(new Date(Math.max(0, last.at - withinMs)))));
  const whole = api.job("whole", lastFrame.groupBy("key").aggregate(everyAggregate));
  const app = await project.another({ jobs: [whole] });
  await app.run({ once: true });
  const [expected] = await app.query(whole);
  expect(last).toMatchObject(columnsOnly(expected));
}
