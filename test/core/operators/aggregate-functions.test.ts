import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { deserialize, serialize } from "node:v8";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { decimalText, isSameValue, type Value } from "../../../core/base/live/values.ts";
import { type DataType, describeType, isNumeric, isScalar } from "../../../core/base/schema/data-type.ts";
import { allTime } from "../../../core/base/time/ranges.ts";
import { definitions } from "../../../core/operators/aggregate/definitions/table.ts";
import { aggregateDirectly, canGoDirect } from "../../../core/operators/aggregate/direct.ts";
import { type AggregateNode, canOverflow } from "../../../core/operators/aggregate/functions.ts";
import { type Group, groupReducer, type Overflow } from "../../../core/operators/aggregate/groups.ts";
import { finishPartials, identifyPartials, windowPartials } from "../../../core/operators/aggregate/partials.ts";
import type { AggregateStep } from "../../../core/operators/aggregate/step.ts";
import { type ExprNode, numericType, plain } from "../../../core/plan/expressions/expr-node.ts";
import { Database } from "../../../core/sql/database.ts";
import { isSumOverflow } from "../../../core/sql/explain-error.ts";
import { exactJsonSql, valueParser, valuesParser } from "../../../core/sql/live-rows.ts";
import type { Session } from "../../../core/sql/session.ts";
import { ident, type Relation, sqlType } from "../../../core/sql/text.ts";
import type { ScanTask } from "../../../core/storage/tasks/task.ts";
import { seeded } from "../../laws/seeds.ts";

const spillDirectory = mkdtempSync(join(tmpdir(), "aggregates-"));
const database = await Database.open({ memoryBytes: 2 ** 29, threads: 2, spillDirectory });
afterAll(async () => {
  await database.close();
  rmSync(spillDirectory, { recursive: true });
});

const nullable = (type: DataType): DataType => ({ ...type, nullable: true });
const decimal = (precision: number, scale: number): DataType => ({ kind: "decimal", precision, scale, nullable: true });
const float = nullable(plain("float"));
const text = nullable(plain("string"));
const types: DataType[] = [
  ...(["int", "bigint", "float", "string", "boolean", "timestamp", "json"] as const).map((kind) =>
    nullable(plain(kind)),
  ),
  decimal(4, 4),
  decimal(18, 3),
  decimal(38, 0),
  decimal(38, 2),
  decimal(38, 25),
  { kind: "list", item: text, nullable: true },
  { kind: "struct", fields: { a: float, b: { kind: "list", item: decimal(20, 2), nullable: true } }, nullable: true },
];

type Case = (arg: ExprNode) => AggregateNode[];
const ifNumeric =
  (make: Case): Case =>
  (arg) =>
    isNumeric(arg.type) ? make(arg) : [];
const ifScalar =
  (make: Case): Case =>
  (arg) =>
    isScalar(arg.type) ? make(arg) : [];
/** DuckDB reads the last three shares as a double, as a long decimal, and as a decimal that is held as a HUGEINT. */
const shares = [0, 0.5, 0.93, 1, 1e-7, 0.41421356237309515, 0.0012345678901234567];

const cases: Record<AggregateNode["fn"], Case> = {
  count: (arg) => [
    { fn: "count", type: plain("int") },
    { fn: "count", arg, type: plain("int") },
  ],
  countDistinct: (arg) => [{ fn: "countDistinct", arg, type: plain("int") }],
  sum: ifNumeric((arg) => [{ fn: "sum", arg, type: nullable(numericType(arg.type, arg.type, Math.max)) }]),
  avg: ifNumeric((arg) => [{ fn: "avg", arg, type: float }]),
  min: ifScalar((arg) => [{ fn: "min", arg, type: arg.type }]),
  max: ifScalar((arg) => [{ fn: "max", arg, type: arg.type }]),
  nthSmallest: ifScalar((arg) => [1, 3].map((rank) => ({ fn: "nthSmallest", arg, rank, type: arg.type }))),
  nthLargest: ifScalar((arg) => [2, 600].map((rank) => ({ fn: "nthLargest", arg, rank, type: arg.type }))),
  first: (arg) => [{ fn: "first", arg, type: arg.type }],
  last: (arg) => [{ fn: "last", arg, type: arg.type }],
  collect: (arg) =>
    [undefined, 5].map((limit) => ({
      fn: "collect",
      arg,
      limit,
      type: { kind: "list", item: arg.type, nullable: false },
    })),
  quantile: ifNumeric((arg) => shares.map((share) => ({ fn: "quantile", arg, share, type: float }))),
  approxDistinct: (arg) => [{ fn: "approxDistinct", arg, type: plain("int") }],
  approxQuantile: ifNumeric((arg) => [0.93].map((share) => ({ fn: "approxQuantile", arg, share, type: float }))),
  stddev: ifNumeric((arg) => [{ fn: "stddev", arg, type: float }]),
};

const argOf = (type: DataType): ExprNode => ({ kind: "column", name: "x", type });

/** The rows are grouped by `g`, so that one statement tries many groups. */
function stepOf(nodes: readonly AggregateNode[]): AggregateStep {
  const aggregates = Object.fromEntries(nodes.map((node, at) => [`${node.fn}${at}`, node]));
  const columns = { g: plain("int"), ...Object.fromEntries(nodes.map(({ fn, type }, at) => [`${fn}${at}`, type])) };
  const input = {} as AggregateStep["input"];
  return { kind: "aggregate", input, window: { kind: "all" }, keys: ["g"], aggregates, columns };
}

/** Integers of every length up to a limit, and those around the powers of two where casts begin to round. */
function integers(most: bigint): fc.Arbitrary<bigint> {
  const edge = fc.tuple(fc.constantFrom(0n, 52n, 53n, 54n, 63n, 64n), fc.bigInt(-3n, 3n));
  const anyLength = fc.tuple(fc.noBias(fc.bigInt(0n, most)), fc.bigInt(0n, BigInt(most.toString(2).length)));
  const size = fc.oneof(
    edge.map(([bits, offset]) => (1n << bits) + offset).filter((value) => value <= most),
    anyLength.map(([value, shift]) => value >> shift),
    anyLength.map(([value, shift]) => value >> shift),
    fc.constantFrom(most, 0n, 1n),
  );
  return fc.tuple(size, fc.boolean()).map(([value, isNegative]) => (isNegative ? -value : value));
}

const texts = fc.string({ unit: fc.constantFrom("a", "B", ",", '"', "\0", "é", "\ue000", "😀", "null"), maxLength: 3 });

function valuesOf(type: DataType): fc.Arbitrary<Value> {
  return fc.option(nonNullValuesOf(type), { freq: 8 });
}

function nonNullValuesOf(type: DataType): fc.Arbitrary<Value> {
  switch (type.kind) {
    case "int":
      return integers(2n ** 53n - 1n).map(Number);
    case "bigint":
      return integers(2n ** 63n - 1n);
    case "decimal":
      return integers(10n ** BigInt(type.precision) - 1n);
    case "float":
      return fc.oneof(
        { weight: 12, arbitrary: fc.integer().map((value) => value / 7) },
        { weight: 2, arbitrary: fc.integer().map((value) => 1e15 + (value % 8) / 8) },
        { weight: 2, arbitrary: fc.double() },
        { weight: 1, arbitrary: fc.constantFrom(Number.NaN, Infinity, -Infinity, 0, -0, 1e308, -1e308, 5e-324, 1e20) },
      );
    case "string":
      return texts;
    case "boolean":
      return fc.boolean();
    case "timestamp":
      return fc.integer({ min: -62_135_596_800_000, max: 253_402_300_799_999 });
    case "json":
      return fc.constantFrom("null", "1", "1.0", '"a"', '{"a":1}', '{"a": 1}', "[]");
    case "list":
      return fc.array(valuesOf(type.item), { maxLength: 2 });
    case "struct":
      return fc.tuple(...Object.values(type.fields).map(valuesOf));
  }
}

interface Row {
  readonly g: number;
  readonly value: Value;
  readonly time: number;
  readonly id: string;
  /** Which of its group's batches it comes in. DuckDB makes the even ones into partials. */
  readonly batch: number;
  /** After which batch it is retracted, if it is. */
  readonly leaves: number | undefined;
}

const batches = [0, 1, 2, 3];

/**
 * A group's rows. Generating a large one value by value would be slow, so it draws on a few values, many times each.
 * The sizes lie around where `stddev` changes its method, and where a sorted list's page is cut in two.
 */
function groupsOf(type: DataType): fc.Arbitrary<Row[][]> {
  const size = fc.oneof(
    { weight: 20, arbitrary: fc.integer({ min: 1, max: 12 }) },
    { weight: 5, arbitrary: fc.integer({ min: 250, max: 450 }) },
    { weight: 1, arbitrary: fc.constant(1500) },
  );
  const pool = fc.array(valuesOf(type), { minLength: 1, maxLength: 12 });
  const group = fc.tuple(
    size,
    pool,
    fc.array(texts, { minLength: 1, maxLength: 3 }),
    fc.integer({ min: 1, max: 2 ** 30 }),
  );
  return fc.array(fc.noBias(group), { minLength: 20, maxLength: 30, size: "max" }).map((groups) =>
    groups.map(([length, values, prefixes, seed], g) => {
      let state = seed;
      const below = (limit: number): number => {
        state = (state * 48271) % (2 ** 31 - 1);
        return state % limit;
      };
      return Array.from({ length }, (_, at): Row => {
        const batch = below(batches.length);
        // A group's first value is rare in it, so that retractions can take all of an outlier away.
        const pick = at === 0 || values.length === 1 ? 0 : 1 + below(values.length - 1);
        return {
          g,
          value: values[pick] ?? null,
          time: (below(5) - 2) * 30_000_000_000_001,
          id: `${prefixes[below(prefixes.length)]}${at}`,
          batch,
          leaves: below(at === 0 ? 2 : 4) === 0 ? batch + below(batches.length - batch) : undefined,
        };
      });
    }),
  );
}

/** A value as JSON in which every scalar is text, so that none is rounded on its way to DuckDB. */
function asTexts(value: Value, type: DataType): unknown {
  if (value === null) return null;
  if (type.kind === "list") return (value as Value[]).map((item) => asTexts(item, type.item));
  if (type.kind === "struct") {
    const fields = Object.entries(type.fields);
    return Object.fromEntries(
      fields.map(([name, field], at) => [name, asTexts((value as Value[])[at] ?? null, field)]),
    );
  }
  if (type.kind === "decimal") return decimalText(value as bigint, type.scale);
  if (type.kind === "timestamp") return new Date(value as number).toISOString();
  return Object.is(value, -0) ? "-0.0" : String(value);
}

async function load(sql: Session, type: DataType, rows: readonly Row[]): Promise<Relation> {
  const table = await sql.create(["rows JSON"]);
  const records = rows.map(({ value, leaves = null, ...rest }) => ({ ...rest, leaves, x: asTexts(value, type) }));
  await sql.append(table, [[JSON.stringify(records)]]);
  const textType = sqlType(type).replace(/DECIMAL\(.*?\)|[A-Z]{4,}\b(?!\()/g, "VARCHAR");
  const fields = `g BIGINT, time BIGINT, id VARCHAR, batch BIGINT, leaves BIGINT, x ${textType}`;
  const unnested = `(SELECT unnest(rows::STRUCT(${fields})[], max_depth := 2) FROM ${table})`;
  const columns = `g, batch, leaves, x::${sqlType(type)} AS x, time * 1000 AS _time, id AS _id`;
  return (await sql.table(`(SELECT ${columns} FROM ${unnested})`)).name;
}

/** Some values for each `g`, carried as the live path carries them. */
async function readByGroup(
  sql: Session,
  rows: Relation,
  columns: readonly { readonly sql: string; readonly type: DataType }[],
): Promise<Map<number, Value[]>> {
  const carried = columns.map((column) => exactJsonSql(column.sql, column.type));
  const parse = valuesParser(columns.map(({ type }) => type));
  const found = await sql.rows(`SELECT g, json_array(${carried})::VARCHAR FROM ${rows}`);
  return new Map(found.map(([g, json]) => [Number(g), parse(JSON.parse(json as string))]));
}

type Results = Map<number, (Value | Overflow)[]>;

const isExactSum = (node: AggregateNode): boolean => node.fn === "sum" && canOverflow(node);

async function readResults(sql: Session, step: AggregateStep, rows: Relation): Promise<Results> {
  const columns = Object.entries(step.aggregates).map(([name, node]) =>
    isExactSum(node) ? { sql: `${ident(name)}::VARCHAR`, type: text } : { sql: ident(name), type: node.type },
  );
  const nodes = Object.values(step.aggregates);
  const typed = (value: Value, at: number): Value | Overflow => {
    const node = nodes[at] as AggregateNode;
    if (value === null && node.fn === "collect") return { overflow: "" };
    return value !== null && isExactSum(node) ? typedSum(value as string, node.type) : value;
  };
  return new Map([...(await readByGroup(sql, rows, columns))].map(([g, values]) => [g, values.map(typed)]));
}

function typedSum(sum: string, type: DataType): Value | Overflow {
  const units = valueParser(plain("bigint"))(sum) as bigint;
  if (type.kind === "int") return Number.isSafeInteger(Number(units)) ? Number(units) : { overflow: sum };
  const fits =
    type.kind === "bigint" ? units >= -(2n ** 63n) && units < 2n ** 63n : String(units).replace("-", "").length <= 38;
  return fits ? units : { overflow: sum };
}

/** Undefined if a sum of decimals overflows, where the engine does without partials. */
async function unlessOverflow<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error) => (isSumOverflow(error) ? undefined : Promise.reject(error)));
}

async function liveResults(
  sql: Session,
  step: AggregateStep,
  table: Relation,
  groups: readonly Row[][],
  mayRetract: boolean,
): Promise<Results> {
  const reducer = groupReducer(step, mayRetract);
  const batched = `(SELECT * REPLACE (g * ${batches.length} + batch AS g) FROM ${table}
    WHERE batch % 2 = 0 AND (${mayRetract} OR leaves IS NULL))`;
  const partialRows = await windowPartials(sql, reducer.partialsStep, batched);
  const partials = await unlessOverflow(readByGroup(sql, partialRows, reducer.partials));
  const add = (group: Group, row: Row, sign: 1 | -1): void => {
    const args = reducer.args.map(() => row.value);
    reducer.add(group, args, row, sign);
  };
  const results: Results = new Map();
  for (const [g, all] of groups.entries()) {
    const rows = all.filter(({ leaves }) => mayRetract || leaves === undefined);
    let group = reducer.start();
    for (const batch of batches) {
      const partial = partials?.get(g * batches.length + batch);
      if (partial) reducer.absorb(group, partial);
      else for (const row of rows) if (row.batch === batch) add(group, row, 1);
      // Reading results in between has `stddev` make sums that it must then keep up.
      reducer.results(group);
      for (const row of rows) if (row.leaves === batch) add(group, row, -1);
      if (batch === g % batches.length) group = deserialize(serialize(group));
    }
    expect(group.rows).toBe(all.filter(({ leaves }) => leaves === undefined).length);
    if (group.rows > 0) results.set(g, reducer.results(group));
    else expect(group.bytes).toBe(reducer.start().bytes);
  }
  return results;
}

const isFloatSum = ({ fn, arg }: AggregateNode): boolean =>
  (fn === "sum" || fn === "avg") && arg?.type.kind === "float";

/** Unlike `toEqual`, it takes zero and minus zero to be the same. */
function isSame(a: unknown, b: unknown): boolean {
  return (Array.isArray(a) || typeof a !== "object") && isSameValue(a as Value, b as Value);
}

function expectSame(step: AggregateStep, live: Results, bulk: Results, groups: readonly Row[][]): void {
  expect([...live.keys()].sort()).toEqual([...bulk.keys()].sort());
  for (const [g, results] of live) {
    for (const [at, [name, node]] of Object.entries(step.aggregates).entries()) {
      const [ours, theirs] = [results[at], bulk.get(g)?.[at]];
      if (isFloatSum(node) && ours !== null && theirs !== null) expectClose(ours, theirs, groups[g] ?? []);
      else if (!isSame(ours, theirs)) expect(ours, `${name} of group ${g}`).toEqual(theirs);
    }
  }
}

/** DuckDB rounds a sum of floats at each addition, and may overflow on the way to a sum that fits. */
function expectClose(live: unknown, bulk: unknown, rows: readonly Row[]): void {
  const values = rows.filter(({ leaves }) => leaves === undefined).map(({ value }) => Number(value));
  const size = values.filter(Number.isFinite).reduce((sum, value) => sum + Math.abs(value), 0);
  if (size === Infinity || Object.is(live, bulk)) return;
  expect(Math.abs(Number(live) - Number(bulk))).toBeLessThanOrEqual(size * values.length * Number.EPSILON);
}

async function expectLiveToMatchSql(step: AggregateStep, type: DataType, groups: readonly Row[][]): Promise<void> {
  const sql = await database.connect();
  try {
    const table = await load(sql, type, groups.flat());
    const kept = `(FROM ${table} WHERE leaves IS NULL)`;
    const finished = finishPartials(step, identifyPartials(step, await windowPartials(sql, step, kept)));
    // So little memory makes the fallback take several passes.
    const task = { sql, memory: { queryBytes: 2 ** 19 } } as ScanTask;
    expect(canGoDirect(step)).toBe(true);
    const byPartials = await unlessOverflow(readResults(sql, step, finished));
    const direct = await readResults(sql, step, await aggregateDirectly(task, step, kept, [allTime]));
    for (const mayRetract of [false, true]) {
      const live = await liveResults(sql, step, table, groups, mayRetract);
      if (byPartials) expectSame(step, live, byPartials, groups);
      expectSame(step, live, direct, groups);
    }
  } finally {
    sql.close();
  }
}

test("every function has a case", () => {
  for (const [fn, make] of Object.entries(cases)) expect(make(argOf(float)).map((node) => node.fn)).toContain(fn);
  // The tests aren't compiled, so the type of `cases` proves nothing.
  expect(Object.keys(cases).sort()).toEqual(Object.keys(definitions).sort());
});

test.each(types.map((type, at) => [describeType(type), type, at] as const))(
  "the live form of each function of %s gives what its SQL gives",
  (_, type, seed) => {
    const step = stepOf(Object.values(cases).flatMap((make) => make(argOf(type))));
    const law = fc.asyncProperty(groupsOf(type), (groups) => expectLiveToMatchSql(step, type, groups));
    return fc.assert(law, seeded(seed, 1));
  },
);

/** One function's result, after some floats are added and some of those are retracted. */
function liveResult(fn: "sum" | "stddev", added: readonly number[], retracted: readonly number[] = []): unknown {
  const reducer = groupReducer(stepOf(cases[fn](argOf(float))), true);
  const group = reducer.start();
  for (const value of added) reducer.add(group, [value], { time: 0, id: "" }, 1);
  for (const value of retracted) reducer.add(group, [value], { time: 0, id: "" }, -1);
  return reducer.results(group)[0];
}

/** Every finite double is a whole number of units of 10^-1074. `Number` rounds their sum's text correctly. */
function nearestSum(values: readonly number[]): number {
  const unitsOf = (value: number): bigint => {
    let doublings = 0n;
    let whole = value;
    for (; !Number.isInteger(whole); doublings++) whole *= 2;
    return (BigInt(whole) * 10n ** 1074n) >> doublings;
  };
  return Number(`${values.reduce((sum, value) => sum + unitsOf(value), 0n)}e-1074`);
}

test("a live sum of floats is the double nearest to the true sum, whatever has been retracted", () => {
  const finite = fc.oneof(
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    fc.constantFrom(1, 2 ** 53, 5e-324, 0.1),
  );
  const law = fc.property(fc.array(finite, { minLength: 1 }), fc.array(valuesOf(float)), (kept, others) => {
    const gone = others as number[];
    expect(Number(liveResult("sum", [...gone, ...kept], gone)) + 0).toBe(nearestSum(kept) + 0);
  });
  fc.assert(law, seeded(20, 300));
  expect(liveResult("sum", [1e20, 1], [1e20])).toBe(1);
  expect(liveResult("sum", [1e308, 1e308, -1e308])).toBe(1e308);
  expect(liveResult("sum", [2 ** 53, 1, 5e-324])).toBe(2 ** 53 + 2);
});

test("a live quantile is interpolated as DuckDB does it, between doubles of any size", async () => {
  const doubles = fc.oneof(
    fc.double(),
    fc.double({ min: -1e-306, max: 1e-306 }),
    fc.integer({ min: -9, max: 9 }).map((units) => units * Number.MIN_VALUE),
  );
  const step = stepOf(cases.quantile(argOf(float)));
  const law = fc.asyncProperty(
    fc.array(fc.noBias(fc.tuple(doubles, doubles)), { minLength: 500, maxLength: 500 }),
    async (pairs) => {
      const groups = pairs.map((pair, g) =>
        pair.map((value, at): Row => ({ g, value, time: 0, id: `${at}`, batch: 1, leaves: undefined })),
      );
      await expectLiveToMatchSql(step, float, groups);
    },
  );
  await fc.assert(law, seeded(21, 1));
});

test.each([
  [0, 1],
  [1e15, 0.125],
  [-1e300, 2 ** 960],
  [0, 2 ** -900],
])("the stddev of a large group is accurate, from %d in steps of %d", (from, step) => {
  const values = Array.from({ length: 1000 }, (_, at) => from + at * step);
  expect(Number(liveResult("stddev", values)) / step).toBeCloseTo(Math.sqrt((1000 * 1001) / 12), 12);
});
