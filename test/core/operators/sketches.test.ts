import { tmpdir } from "node:os";
import { deserialize, serialize } from "node:v8";
import { approxQuantile, job, stream, t } from "continuum-pipeline";
import { afterAll, expect, test } from "vitest";
import type { Value } from "../../../core/base/live/values.ts";
import type { DataType } from "../../../core/base/schema/data-type.ts";
import { allTime } from "../../../core/base/time/ranges.ts";
import { estimate, estimateSql } from "../../../core/operators/aggregate/definitions/approx-distinct.ts";
import { stableHasher, stableHashSql } from "../../../core/operators/aggregate/definitions/stable-hash.ts";
import type { AggregateNode } from "../../../core/operators/aggregate/functions.ts";
import { groupReducer } from "../../../core/operators/aggregate/groups.ts";
import { finishPartials, identifyPartials, windowPartials } from "../../../core/operators/aggregate/partials.ts";
import { makeSaved, mergeSaved, withSaved } from "../../../core/operators/aggregate/saved-partials.ts";
import type { AggregateStep } from "../../../core/operators/aggregate/step.ts";
import { plain } from "../../../core/plan/expressions/expr-node.ts";
import { Database } from "../../../core/sql/database.ts";
import { exactJsonSql, valuesParser } from "../../../core/sql/live-rows.ts";
import { micros } from "../../../core/sql/text.ts";
import { aggregates } from "../../reference/aggregates.ts";
import * as reference from "../../reference/sketches.ts";

// aggregate-functions.test.ts holds the two forms together on small groups of every type. These groups are large.

const database = await Database.open({ memoryBytes: 2 ** 29, threads: 1, spillDirectory: tmpdir() });
const sql = await database.connect();
afterAll(() => {
  sql.close();
  database.close();
});

const [int, float, text] = [plain("int"), plain("float"), plain("string")];
const distinctOf = (type: DataType): AggregateNode => ({
  fn: "approxDistinct",
  arg: { kind: "column", name: "x", type },
  type: int,
});
const quantileAt = (share: number): AggregateNode => ({
  fn: "approxQuantile",
  arg: { kind: "column", name: "x", type: float },
  share,
  type: float,
});

function stepOf(...nodes: AggregateNode[]): AggregateStep {
  const aggregates = Object.fromEntries(nodes.map((node, at) => [`a${at}`, node]));
  return { kind: "aggregate", window: { kind: "all" }, keys: ["g"], aggregates, columns: { g: int } } as never;
}

/** Some columns of a relation, as the live path would be given them. */
async function read(rows: string, columns: readonly { sql: string; type: DataType }[]): Promise<Value[][]> {
  const parse = valuesParser(columns.map(({ type }) => type));
  const carried = columns.map((column) => exactJsonSql(column.sql, column.type));
  const found = await sql.rows(`SELECT json_array(${carried})::VARCHAR FROM ${rows}`);
  return found.map(([json]) => parse(JSON.parse(json as string)));
}

/** Each group's results, in the order of `g`. */
function finished(step: AggregateStep, partials: string): Promise<Value[][]> {
  const columns = Object.entries(step.aggregates).map(([name, { type }]) => ({ sql: name, type }));
  return read(`(FROM ${finishPartials(step, identifyPartials(step, partials))} ORDER BY g)`, columns);
}

const inBulk = async (step: AggregateStep, rows: string) => finished(step, await windowPartials(sql, step, rows));

function liveGroup(step: AggregateStep, values: readonly Value[], mayRetract = false) {
  const reducer = groupReducer(step, mayRetract);
  let group = reducer.start();
  const add = (value: Value, sign: 1 | -1 = 1): void =>
    reducer.add(
      group,
      reducer.args.map(() => value),
      { time: 0, id: "" },
      sign,
    );
  for (const value of values) add(value);
  const spill = (): number => {
    const bytes = serialize(group);
    group = deserialize(bytes);
    return bytes.length;
  };
  const absorb = async (rows: string): Promise<void> => {
    const [partial] = await read(await windowPartials(sql, reducer.partialsStep, rows), reducer.partials);
    reducer.absorb(group, partial);
  };
  return { add, spill, absorb, results: () => reducer.results(group), bytes: () => group.bytes };
}

const upTo = (length: number): number[] => Array.from({ length }, (_, at) => at);

/** SQL for a different value for each `i`. */
const kinds: [string, DataType, string][] = [
  ["consecutive ints", int, "i"],
  ["bigints that differ only in high bits", plain("bigint"), "-(i << 40)"],
  ["floats", float, "i / 8"],
  ["strings", text, "'user-é-' || i"],
  ["timestamps", plain("timestamp"), "make_timestamptz(i * 1000000)"],
  ["decimals", { kind: "decimal", precision: 20, scale: 2, nullable: false }, "(i * 0.01)::DECIMAL(20, 2)"],
];

test.each(kinds)("approxDistinct of %s is within 3% plus one, and the same live", async (_, type, value) => {
  const step = stepOf(distinctOf(type));
  const sizes = [1, 2, 10, 30, 300, 3000, 60_000];
  const rows = `(SELECT g, ${value} AS x FROM (SELECT g, unnest(range(g, 2 * g)) AS i FROM unnest([${sizes}]) _(g)))`;
  const estimates = (await inBulk(step, rows)).flat() as number[];
  for (const [at, size] of sizes.entries()) expect(Math.abs(estimates[at] - size)).toBeLessThanOrEqual(1 + 0.03 * size);
  const values = await read(`(FROM ${rows} WHERE g = 3000)`, [{ sql: "x", type }]);
  expect(liveGroup(step, values.flat()).results()).toEqual([estimates[sizes.indexOf(3000)]]);
});

test("approxDistinct of booleans is exact", async () => {
  const rows = "(FROM (VALUES (1, true), (1, true), (2, true), (2, false)) _(g, x))";
  expect(await inBulk(stepOf(distinctOf(plain("boolean"))), rows)).toEqual([[1], [2]]);
});

test("a count of 20 is exact in 99 groups of 100, and is never out by more than one", async () => {
  const rows = "(SELECT i // 20 AS g, i AS x FROM range(100000) _(i))";
  const estimates = (await inBulk(stepOf(distinctOf(int)), rows)).flat() as number[];
  expect(estimates.filter((count) => count !== 20).length).toBeLessThan(estimates.length / 100);
  expect(new Set(estimates)).toEqual(new Set([19, 20]));
});

test("the estimate undoes the expected number of cells, up to ten billion values, and is the same in SQL", async () => {
  for (let values = 1; values < 1e10; values = Math.ceil(values * 1.1)) {
    const error = estimate(Math.round(reference.expectedCells(values))) - values;
    expect(Math.abs(error)).toBeLessThanOrEqual(1 + values / 1000);
  }
  const estimates = await sql.numbers(`SELECT i, ${estimateSql("i")} FROM range(0, 262145, 7) _(i)`);
  expect(estimates.filter(([cells, inSql]) => estimate(cells) !== inSql)).toEqual([]);
});

test.each([
  [int, "-1", -1, "15999695513772384452"],
  [float, "'-nan'::DOUBLE", Number.NaN, "9730546864675883714"],
  [float, "'-0.0'::DOUBLE", 0, "16294208416658607535"],
  [text, "'é😀'", "é😀", "9254650603864306530"],
  [{ kind: "list", item: int, nullable: false }, "[]::BIGINT[]", [], "338333539836370388"],
  [
    { kind: "struct", fields: { a: text, b: int }, nullable: false },
    "{a: 'x', b: NULL::BIGINT}",
    ["x", null],
    "17061918785499686285",
  ],
] as [DataType, string, Value, string][])(
  "a hash never changes, since sketches are saved (%#)",
  async (type, literal, value, hash) => {
    expect(await sql.rows(`SELECT ${stableHashSql("x", type)}::VARCHAR FROM (SELECT ${literal} AS x)`)).toEqual([
      [hash],
    ]);
    expect(String(stableHasher(type)(value))).toBe(hash);
  },
);

const shares = [0, 0.001, 0.25, 0.5, 0.9, 0.99, 1];

/** SQL for a value, from a `u` that is spread evenly between 0 and 1. */
test.each([
  ["an even spread", "1000 * u"],
  ["a long tail", "1 / u / u"],
  ["negative values", "1000 * ln(u)"],
  ["both signs, and many zeros", "CASE WHEN u < 0.3 THEN -1 / u WHEN u > 0.6 THEN 1e6 * u ELSE 0 END"],
  ["600 orders of magnitude", "pow(10, 600 * u - 300)"],
  ["the largest floats", "1.7976931348623157e308 * (1 - u / 100)"],
  ["the smallest normal floats", "2.2250738585072014e-308 * (1 + u)"],
])("approxQuantile of %s is within 0.4%, and the same live", async (_, value) => {
  const step = stepOf(...shares.map(quantileAt));
  const sizes = [1, 2, 11, 1000];
  const spread = `(SELECT g, (unnest(range(1, g + 1)) * 0.6180339887498949::DOUBLE) % 1 AS u FROM unnest([${sizes}]) _(g))`;
  const rows = `(SELECT g, (${value})::DOUBLE AS x FROM ${spread})`;
  const results = (await inBulk(step, rows)) as number[][];
  for (const [g, size] of sizes.entries()) {
    const values = (await read(`(FROM ${rows} WHERE g = ${size})`, [{ sql: "x", type: float }])).flat() as number[];
    expect(liveGroup(step, values).results()).toEqual(results[g]);
    for (const [at, share] of shares.entries()) {
      // Between a negative value and a positive one, the error is a share of those and not of the result.
      const scale = Math.abs(aggregates.quantile(values, share) as number);
      const [low, high] = [Math.floor, Math.ceil].map(
        (round) => values.toSorted((a, b) => a - b)[round((size - 1) * share)],
      );
      const error = Math.abs(results[g][at] - (aggregates.quantile(values, share) as number));
      expect(error).toBeLessThanOrEqual(0.004 * (low < 0 && high > 0 ? Math.max(-low, high) : scale));
    }
  }
});

test.each([
  [
    [-Infinity, -256, -0, 255, Infinity],
    [-Infinity, -256, 0, 255, Infinity],
  ],
  [
    [Number.NaN, Infinity, 0.5, 1001, 1003],
    [0.5, 1000, 1004, Infinity, Number.NaN],
  ],
  [[Infinity, Infinity], Array(5).fill(Infinity)],
  [
    [5e-324, 1],
    [0, 0.25, 0.5, 0.75, 1],
  ],
])("the quartiles of %s are %s", async (values, quartiles) => {
  const step = stepOf(...[0, 0.25, 0.5, 0.75, 1].map(quantileAt));
  const rows = `(SELECT 0 AS g, unnest([${values.map((value) => `'${value}'::DOUBLE`)}]) AS x)`;
  expect(await inBulk(step, rows)).toEqual([quartiles]);
  expect(liveGroup(step, values).results()).toEqual(quartiles);
});

const both = stepOf(distinctOf(int), {
  ...quantileAt(0.9),
  arg: { kind: "column", name: "x", type: int },
} as AggregateNode);
const numbers = (from: number, to: number): string => `(SELECT 0 AS g, range AS x FROM range(${from}, ${to}))`;

test("sketches give the very same answer however their rows are cut up, saved, spilled or retracted", async () => {
  const [whole] = await inBulk(both, `(FROM ${numbers(0, 50_000)} UNION ALL FROM ${numbers(0, 9000)})`);

  const pieces = [numbers(20_000, 50_000), numbers(0, 9000), numbers(5, 20_000)].map((rows) => makeSaved(both, rows));
  const merged = mergeSaved(both, `(FROM ${pieces.join(" UNION ALL FROM ")})`);
  const saved = `(SELECT *, ${micros(allTime.from)} AS _start, ${micros(allTime.to)} AS _end FROM ${merged})`;
  expect(await finished(both, withSaved(both, await windowPartials(sql, both, numbers(0, 5)), saved))).toEqual([whole]);
  // Saving more rows of the same values takes no more room.
  const lengths = (partials: string) => sql.numbers(`SELECT len(_p0_0), len(_p1_0) FROM ${partials}`);
  expect(await lengths(merged)).toEqual(await lengths(makeSaved(both, numbers(0, 50_000))));

  for (const mayRetract of [false, true]) {
    const live = liveGroup(both, upTo(9000).reverse(), mayRetract);
    live.spill();
    await live.absorb(numbers(mayRetract ? -7000 : 0, 50_000));
    live.results();
    if (mayRetract) for (const value of upTo(7000)) live.add(-1 - value, -1);
    expect(live.results()).toEqual(whole);
  }
});

test("a small group takes little memory, and a large one no more than a bitmap and its buckets", async () => {
  const live = liveGroup(both, upTo(10));
  expect(live.bytes()).toBeLessThan(1024);
  await live.absorb(numbers(0, 100_000));
  expect(live.bytes()).toBeLessThan(80 * 1024);
  expect(live.spill()).toBeLessThan(80 * 1024);
});

test("the plain reference agrees where values share cells and buckets", () => {
  const values = upTo(1500).map((at) => at * 7 - 3000);
  const [distinct, high] = liveGroup(both, values).results();
  expect(distinct).toBe(reference.approxDistinct(values));
  expect(high).toBeCloseTo(reference.approxQuantile(values, 0.9) as number, 9);
});

test("approxQuantile refuses text, and a share that is out of range", () => {
  const visits = stream("visits", { columns: { user: t.string(), ms: t.int(), at: t.timestamp() }, time: "at" });
  const build = (column: string, share: number) => () =>
    job(
      "slow",
      visits.groupBy().aggregate((visit) => ({ ms: approxQuantile(visit[column], share) })),
    );
  expect(build("ms", 99)).toThrow(/approxQuantile was asked for 99.*Use a share from 0 to 1/s);
  expect(build("ms", Number.NaN)).toThrow(/approxQuantile was asked for NaN/);
  expect(build("user", 0.5)).toThrow(/approxQuantile.*user/s);
});
