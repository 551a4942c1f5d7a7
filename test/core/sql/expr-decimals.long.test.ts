import { tmpdir } from "node:os";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { decimalText, type Value } from "../../../core/base/live/values.ts";
import { type ExprNode, node } from "../../../core/plan/expressions/expr-node.ts";
import { exprText } from "../../../core/plan/expressions/expr-text.ts";
import { canFail } from "../../../core/plan/expressions/fallible.ts";
import { scaleOf } from "../../../core/plan/expressions/widening.ts";
import { Database } from "../../../core/sql/database.ts";
import { BadValueError } from "../../../core/sql/explain-error.ts";
import { liveExpr, needsSql } from "../../../core/sql/expr-live.ts";
import { exprSql } from "../../../core/sql/expr-sql.ts";
import type { Session } from "../../../core/sql/session.ts";
import { ident, sqlType } from "../../../core/sql/text.ts";
import { seeded } from "../../laws/seeds.ts";
import { divide, Overflow, toDecimal } from "../../reference/money.ts";
import { column } from "./expr-cases.ts";
import { columns, hostileRows } from "./expr-values.ts";

// That the two forms agree doesn't show that they are right, or that SQL fails only where it must. The reference does.

const exact = ["int", "bigint", "money", "fraction", "wide", "fine", "huge", "tiny"];
const names = [...exact, ...exact.map((name) => `${name}2`), "float", "numeral"];
const { seed, numRuns } = seeded(5, 4);
const rows = fc.sample(hostileRows, { seed, numRuns: 100 * numRuns });

let database: Database;
let sql: Session;
let table: string;

function textIn(row: readonly Value[], name: string): string | null {
  const value = row[Object.keys(columns).indexOf(name)];
  if (value === null) return null;
  return typeof value === "bigint" ? decimalText(value, scaleOf(columns[name])) : String(value);
}

beforeAll(async () => {
  database = await Database.open({ memoryBytes: limits.memoryBytesDefault, threads: 1, spillDirectory: tmpdir() });
  sql = await database.connect();
  const texts = await sql.create([...names.map((name) => `${ident(name)} VARCHAR`), "_row INTEGER"]);
  await sql.append(
    texts,
    rows.map((row, at) => [...names.map((name) => textIn(row, name)), at]),
  );
  const typed = names.map((name) => `${ident(name)}::${sqlType(columns[name])} AS ${ident(name)}`);
  table = (await sql.table(`(SELECT ${typed}, _row FROM ${texts})`)).name;
});

afterAll(() => {
  sql.close();
  database.close();
});

const failure = "a failure";

function orFailure(compute: () => string | null): string | null {
  try {
    return compute();
  } catch (error) {
    if (error instanceof Overflow || error === needsSql) return failure;
    throw error;
  }
}

async function expectAsReference(expr: ExprNode, reference: (row: readonly Value[]) => string | null): Promise<void> {
  const expected = rows.map((row) => orFailure(() => reference(row)));
  const asText = (units: Value) => (units === null ? null : decimalText(BigInt(units), scaleOf(expr.type)));
  const units = `replace((${exprSql(expr)})::VARCHAR, '.', '')`;
  const failing = expected.flatMap((value, at) => (value === failure ? at : []));
  const answers = await sql.rows(`SELECT _row, ${units} FROM ${table} WHERE NOT list_contains([${failing}], _row)`);
  const bulk = new Map(answers.map(([at, answer]) => [at, asText(answer)]));
  // A failure is slow to catch, so only some are tried.
  for (const at of failing.slice(0, numRuns)) {
    const attempt = sql.rows(`SELECT ${units} FROM ${table} WHERE _row = ${at}`);
    await expect(attempt, `${exprText(expr)} of row ${at}`).rejects.toBeInstanceOf(BadValueError);
  }
  const live = liveExpr(expr, columns);
  const found = rows.map((row, at) => ({
    inputs: expr.args.map((arg) => textIn(row, arg.name)),
    expected: expected[at],
    bulk: bulk.has(at) ? bulk.get(at) : failure,
    live: orFailure(() => asText(live(row))),
  }));
  const wrong = found.filter(({ expected, bulk, live }) => bulk !== expected || live !== expected);
  expect(wrong.slice(0, 3), exprText(expr)).toEqual([]);
  if (expected.includes(failure)) expect(canFail(expr), exprText(expr)).toBe(true);
}

test.each(exact)("a quotient of %s is the nearest decimal, and fails only past 38 digits", async (dividend) => {
  const divisions = fc.tuple(fc.constantFrom(...exact), fc.constantFrom(0, 2, 9, 20, 37));
  for (const [divisor, scale] of fc.sample(divisions, { seed: seed + exact.indexOf(dividend), numRuns: 12 })) {
    await expectAsReference(column(dividend).div(column(`${divisor}2`), { scale })[node], (row) =>
      divide(textIn(row, dividend), textIn(row, `${divisor}2`), scale),
    );
  }
});

const isNumber = (text: string): boolean => /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?$/i.test(text);
const decimalTypes = [
  [1, 0],
  [3, 3],
  [4, 2],
  [11, 1],
  [18, 2],
  [38, 2],
  [38, 38],
];

test.each([...exact, "float", "numeral"])("toDecimal of %s is the nearest, and fails unless it fits", async (name) => {
  for (const [precision, scale] of decimalTypes) {
    await expectAsReference(column(name).toDecimal(precision, scale)[node], (row) => {
      const text = textIn(row, name);
      if (text === null || isNumber(text)) return toDecimal(text, precision, scale);
      return name === "float" ? failure : null;
    });
  }
});
