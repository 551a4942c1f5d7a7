import { tmpdir } from "node:os";
import { inspect, isDeepStrictEqual } from "node:util";
import {
  DuckDBDecimalValue,
  DuckDBListValue,
  DuckDBStructValue,
  DuckDBTimestampTZValue,
  type DuckDBValue,
} from "@duckdb/node-api";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import type { Value } from "../../../core/base/live/values.ts";
import { type DataType, isScalar, type Schema } from "../../../core/base/schema/data-type.ts";
import { widened } from "../../../core/operators/common/analysis/hoist.ts";
import { literal, sql as template } from "../../../core/plan/expressions/expr-functions.ts";
import { type ExprNode, node, operators } from "../../../core/plan/expressions/expr-node.ts";
import { exprText } from "../../../core/plan/expressions/expr-text.ts";
import { guardedSql, strictSql } from "../../../core/sql/checked-columns.ts";
import { Database } from "../../../core/sql/database.ts";
import { type LiveExpr, liveExpr, liveKeyText, needsSql } from "../../../core/sql/expr-live.ts";
import { exprSql } from "../../../core/sql/expr-sql.ts";
import { expressionColumn } from "../../../core/sql/expression-columns.ts";
import { exactJsonSql, valueParser } from "../../../core/sql/live-rows.ts";
import type { Session } from "../../../core/sql/session.ts";
import { ident, keyText, type Relation, sqlType } from "../../../core/sql/text.ts";
import { seeded } from "../../laws/seeds.ts";
import { column, liveCases, nestedExpressions, sqlOnlyCases, typedJsonCases } from "./expr-cases.ts";
import { columns, hostileFloats, hostileRows, ordinaryRows } from "./expr-values.ts";

type Row = readonly Value[];
/** Rows, and the table that holds them with their positions as `_row`. */
interface Sample {
  readonly rows: readonly Row[];
  readonly table: Relation;
}

const rowsInSample = 400;
const ordinary = fc.sample(ordinaryRows, { ...seeded(1, 1), numRuns: 40 });

let database: Database;
let sql: Session;
const samples: Sample[] = [];

beforeAll(async () => {
  database = await Database.open({ memoryBytes: limits.memoryBytesDefault, threads: 1, spillDirectory: tmpdir() });
  sql = await database.connect();
  const { seed, numRuns } = seeded(2, 1);
  for (let run = 0; run < numRuns; run++) {
    const hostile = fc.sample(hostileRows, { seed: seed + run, numRuns: rowsInSample });
    samples.push(await load(columns, [...hostile, ...ordinary]));
  }
});

afterAll(() => {
  sql.close();
  database.close();
});

async function load(schema: Schema, rows: readonly Row[]): Promise<Sample> {
  const definitions = Object.entries(schema).map(([name, type]) => `${ident(name)} ${sqlType(type)}`);
  const table = await sql.create([...definitions, "_row INTEGER", "_time BIGINT"]);
  const types = Object.values(schema);
  await sql.append(
    table,
    rows.map((row, position) => [...types.map((type, at) => duckValue(row[at] ?? null, type)), position, 0n]),
  );
  return { rows, table };
}

function duckValue(value: Value, type: DataType): DuckDBValue {
  if (value === null) return null;
  if (type.kind === "int") return BigInt(value as number);
  if (type.kind === "decimal") return new DuckDBDecimalValue(value as bigint, type.precision, type.scale);
  if (type.kind === "timestamp") return new DuckDBTimestampTZValue(BigInt(value as number) * 1000n);
  if (type.kind === "list") return new DuckDBListValue((value as Row).map((item) => duckValue(item, type.item)));
  if (type.kind !== "struct") return value as DuckDBValue;
  const fields = Object.entries(type.fields).map(([name, field], at) => [
    name,
    duckValue((value as Row)[at] ?? null, field),
  ]);
  return new DuckDBStructValue(Object.fromEntries(fields));
}

/** Undefined if the row is left to DuckDB. */
function attempt(live: LiveExpr, row: Row): Value | undefined {
  try {
    return live(row);
  } catch (error) {
    if (error === needsSql) return undefined;
    throw error;
  }
}

function compiled(expr: ExprNode): LiveExpr {
  const live = liveExpr(expr, columns);
  if (!live) throw new Error(`${exprText(expr)} has no live form.`);
  return live;
}

/**
 * Holds expressions to their SQL forms, with one statement for them all. DuckDB computes each only for the rows that
 * got a live value, and with no `try`. So the statement fails if the live form has let a bad row through.
 */
async function expectSameAsSql(exprs: readonly ExprNode[], { rows, table }: Sample): Promise<void> {
  const results = exprs.map(compiled).map((live) => rows.map((row) => attempt(live, row)));
  const items = exprs.map(
    (expr, at) => `CASE WHEN ${hasLiveValue(results[at] ?? [])} THEN ${answerSql(exprSql(expr), expr.type)} END`,
  );
  const texts = await sql.rows(`SELECT json_array(${items})::VARCHAR FROM ${table} ORDER BY _row`);
  const answers = texts.map(([text]) => JSON.parse(text as string) as unknown[]);
  const differences = exprs.flatMap((expr, at) => {
    const parse = valueParser(expr.type);
    return differencesOf(
      expr,
      rows,
      results[at] ?? [],
      answers.map((answer) => parse(answer[at])),
    );
  });
  expect(differences).toEqual([]);
}

/**
 * Holds an expression to both forms of a step, which also check the range of its value. They are given only the rows that
 * got a live value, so the fast form must not fail, and the careful one must reject nothing.
 */
async function expectSameAsStep(expr: ExprNode, { rows, table }: Sample): Promise<void> {
  const live = liveExpr(expr, columns);
  if (!live) return;
  const results = rows.map((row) => attempt(live, row));
  const mark = sql.mark();
  const input = await sql.table(`(FROM ${table} WHERE ${hasLiveValue(results)})`);
  const computed = expressionColumn("v", expr, "v");
  const outputs = [strictSql([computed], input.name, ["_row"])];
  if (computed.check) outputs.push(guardedSql([computed], input.name, ["_row"]).good);
  const parse = valueParser(expr.type);
  for (const output of outputs) {
    const answers: unknown[] = rows.map(() => "a reject");
    for (const [text] of await sql.rows(
      `SELECT json_array(_row, ${answerSql("v", expr.type)})::VARCHAR FROM ${output}`,
    )) {
      const [position, value] = JSON.parse(text as string) as [number, unknown];
      answers[position] = parse(value);
    }
    expect(differencesOf(expr, rows, results, answers)).toEqual([]);
  }
  await sql.dropSince(mark);
}

function hasLiveValue(results: readonly (Value | undefined)[]): string {
  return `'${results.map((value) => Number(value !== undefined)).join("")}'[_row + 1] = '1'`;
}

/** A float goes through DuckDB's JSON writer, since its cast to text gets a few wrong: it writes 2^81 as 2^82. */
function answerSql(value: string, type: DataType): string {
  return type.kind === "float" ? `to_json(${value})::VARCHAR` : exactJsonSql(value, type);
}

/** Describes the first row on which the forms differ, if there is one. */
function differencesOf(
  expr: ExprNode,
  rows: readonly Row[],
  live: readonly unknown[],
  bulk: readonly unknown[],
): string[] {
  const at = live.findIndex((value, row) => value !== undefined && !isDeepStrictEqual(value, bulk[row]));
  if (at === -1) return [];
  const inputs = Object.keys(columns).flatMap((name, position) =>
    exprSql(expr).includes(ident(name)) ? `${name} is ${inspect(rows[at]?.[position])}` : [],
  );
  return [`${exprText(expr)} is ${inspect(live[at])} live and ${inspect(bulk[at])} in SQL, where ${inputs.join(", ")}`];
}

function withWidened(exprs: readonly ExprNode[]): ExprNode[] {
  return exprs.flatMap((expr) => (expr.type.kind === "int" ? [expr, widened(expr)] : [expr]));
}

test("every operator has cases", () => {
  const cases = [...Object.values(liveCases).flat(), ...sqlOnlyCases].map((expr) => expr[node]);
  const covered = new Set(cases.map((expr) => expr.kind === "call" && expr.operator));
  expect(operators.filter((operator) => !covered.has(operator))).toEqual([]);
});

describe.each(Object.entries(liveCases))("%s", (_, cases) => {
  const exprs = withWidened(cases.map((expr) => expr[node]));

  test("gives what SQL gives, or leaves the row to SQL", async () => {
    for (const sample of samples) await expectSameAsSql(exprs, sample);
  });

  test("computes ordinary values live", () => {
    const leftToSql = exprs.filter((expr) => {
      const live = compiled(expr);
      return ordinary.some((row) => attempt(live, row) === undefined);
    });
    expect(leftToSql.map(exprText)).toEqual([]);
  });
});

test("JSON of any kind gets the type that SQL gives it, or is left to SQL", async () => {
  for (const sample of samples) await expectSameAsSql(withWidened(typedJsonCases.map((expr) => expr[node])), sample);
});

test("nested expressions give what a step gives, and no value for its rejects", async () => {
  let run = 0;
  const property = fc.asyncProperty(nestedExpressions, fc.boolean(), (expr, isWidened) =>
    expectSameAsStep(isWidened ? widened(expr) : expr, samples[run++ % samples.length] as Sample),
  );
  await fc.assert(property, { ...seeded(3, 200), endOnFailure: true });
});

test("a guard gives no value where a step rejects the row", async () => {
  const guards = [...liveCases.and, ...liveCases.or, ...liveCases.coalesce.slice(-1), ...liveCases.when.slice(-4)];
  for (const guard of guards) for (const sample of samples) await expectSameAsStep(guard[node], sample);
});

test("a value that overflows before a long isIn costs only its own row", async () => {
  const expr = column("bigint")
    .mul(2)
    .isIn([0, 2, 4, 6, 8, 10] as never[])[node];
  const { table } = await load({ bigint: column("bigint")[node].type }, [[2n ** 62n], [3n]]);
  const { good, bad } = guardedSql([expressionColumn("v", expr, "v")], table, ["_row"]);
  expect(await sql.rows(`FROM ${good}`)).toEqual([[true, 1]]);
  expect(await sql.rows(`SELECT _row FROM ${bad}`)).toEqual([[0]]);
});

test("a widened column or literal is a bigint", () => {
  const exprs = [column("int")[node], literal(7)[node]].map(widened);
  expect(exprs.map((expr) => compiled(expr)([7]))).toEqual([7n, 7n]);
});

test("text beyond ASCII is computed live, except for its case", () => {
  const row = Object.keys(columns).map((name) => (name === "string" ? "\u3000é😀中 " : null));
  const { trim, length, concat, contains, substring, replace, upper } = liveCases;
  for (const expr of [trim, length, concat, contains, substring, replace].flat())
    expect(attempt(compiled(expr[node]), row)).toBeDefined();
  for (const expr of upper) expect(attempt(compiled(expr[node]), row)).toBeUndefined();
});

test("what can't be shown equal has no live form, nor has an expression that contains it", () => {
  const exprs = [...sqlOnlyCases, template`1`, template`1`.isNull(), column("string").matches("a").not()];
  expect(exprs.filter((expr) => liveExpr(expr[node], columns)).map((expr) => exprText(expr[node]))).toEqual([]);
});

describe("the text of a key", () => {
  async function expectSameKeys(schema: Schema, keys: readonly string[], { rows, table }: Sample): Promise<void> {
    const live = liveKeyText(schema, keys);
    const texts = await sql.rows(`SELECT ${keyText(schema, keys)} FROM ${table} ORDER BY _row`);
    expect(rows.map((row) => live?.(row))).toEqual(texts.flat());
  }

  test("is the same as in SQL, for any number of keys", async () => {
    const scalars = Object.entries(columns).flatMap(([name, type]) => (isScalar(type) ? name : []));
    for (const keys of [[], ["string"], ["string2", "int"], scalars])
      for (const sample of samples) await expectSameKeys(columns, keys, sample);
  });

  test("has no live form for a struct, a list or JSON", () => {
    for (const key of ["struct", "list", "json"]) expect(liveKeyText(columns, ["int", key])).toBeUndefined();
  });

  test("has the digits of a float that SQL has, as a float's own text does", async () => {
    const schema = { float: column("float")[node].type };
    const sample = await load(schema, fc.sample(fc.tuple(hostileFloats), seeded(4, 5000)));
    await expectSameKeys(schema, ["float"], sample);
    const expr = column("float").toText()[node];
    const live = liveExpr(expr, schema) as LiveExpr;
    const texts = await sql.rows(`SELECT ${exprSql(expr)} FROM ${sample.table} ORDER BY _row`);
    expect(
      differencesOf(
        expr,
        [],
        sample.rows.map((row) => attempt(live, row)),
        texts.flat(),
      ),
    ).toEqual([]);
  });
});
