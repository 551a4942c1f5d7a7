import { tmpdir } from "node:os";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { messageOf } from "../../../core/base/errors.ts";
import { liveValuesWriter, userRowReader } from "../../../core/base/live/user-values.ts";
import { schemaOf, t } from "../../../core/base/schema/column.ts";
import { type DataType, mapValues, type Schema } from "../../../core/base/schema/data-type.ts";
import { rowReader, toDuckStruct } from "../../../core/base/schema/values.ts";
import { Database } from "../../../core/sql/database.ts";
import { readSignedRows } from "../../../core/sql/live-rows.ts";
import { ident, names, sqlType } from "../../../core/sql/text.ts";
import { searchTimeoutMs, seeded } from "../../laws/seeds.ts";
import { rowValues, schemas } from "./live-arbitraries.ts";

const database = await Database.open({ memoryBytes: 2 ** 29, threads: 1, spillDirectory: tmpdir() });
afterAll(() => database.close());

/** Values that fit some types only after a change, and other types not at all. */
const oddValues = fc.constantFrom<unknown>(
  ...[undefined, null, -0, -0.5, 1.5, 7, 7n, 2 ** 53, 2n ** 63n, Number.NaN, true, "-0", "-0.00", "0.120", "x"],
  ...["\ud800", "a\udc00\ud800😀", "2024-02-29T01:02:03.456789+01:00", new Date(5), new Date(Number.NaN)],
  ...[[], [undefined], new Array(2), ["\udfff"], {}, { a: "\ud800", b: 1n }, () => 1],
);

function givenValues(type: DataType): fc.Arbitrary<unknown> {
  return fc.oneof({ weight: 5, arbitrary: fittingValues(type) }, oddValues);
}

function fittingValues(type: DataType): fc.Arbitrary<unknown> {
  if (type.kind === "list") return fc.array(givenValues(type.item), { maxLength: 3 });
  if (type.kind === "struct") return fc.record(mapValues(type.fields, givenValues));
  const read = userRowReader({ value: type });
  return rowValues({ value: type }).map((values) => read(values).value);
}

function refusalOf(convert: () => unknown): string | undefined {
  try {
    convert();
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

async function expectSameAsDuckDB(columns: Schema, given: readonly unknown[]): Promise<void> {
  const write = liveValuesWriter(columns);
  const refusals = given.map((row) => refusalOf(() => toDuckStruct(row, columns)));
  expect(given.map((row) => refusalOf(() => write(row)))).toEqual(refusals);
  const accepted = given.filter((_, at) => refusals[at] === undefined);
  const live = accepted.map(write);
  const sql = await database.connect();
  try {
    const table = await sql.create(Object.entries(columns).map(([name, type]) => `${ident(name)} ${sqlType(type)}`));
    await sql.append(
      table,
      accepted.map((row) => Object.values(toDuckStruct(row, columns).entries)),
    );
    const held = await readSignedRows(sql, columns, `(SELECT *, 0 AS _time, '' AS _id FROM ${table})`, "1");
    expect(live).toEqual(held.map(({ values }) => values));
    const seen = (await sql.rows(`SELECT ${names(columns)} FROM ${table}`)).map(rowReader(columns));
    expect(live.map(userRowReader(columns))).toEqual(seen);
  } finally {
    sql.close();
  }
}

test("a row is refused, held and seen the same in memory as in DuckDB", { timeout: searchTimeoutMs }, async () => {
  const cases = schemas.chain((columns) => {
    const row = givenValues({ kind: "struct", fields: columns, nullable: false });
    return fc.tuple(fc.constant(columns), fc.array(row, { minLength: 15, maxLength: 25 }));
  });
  await fc.assert(
    fc.asyncProperty(cases, ([columns, rows]) => expectSameAsDuckDB(columns, rows)),
    seeded(1, 100),
  );
});

test("lone surrogates, minus zero and holes become what DuckDB holds", async () => {
  const columns = schemaOf({ texts: t.list(t.string()), int: t.int(), float: t.float(), at: t.timestamp() });
  const texts = ["\ud800😀"];
  const rows = [texts, new Array(1)].map((list) => ({ texts: list, int: -0, float: -0, at: -0 }));
  expect(rows.map(liveValuesWriter(columns))).toEqual([
    [["\ufffd😀"], 0, -0, 0],
    [[null], 0, -0, 0],
  ]);
  expect(texts).toEqual(["\ud800😀"]);
  await expectSameAsDuckDB(columns, rows);
});

test("an int past 2^53 is refused as it is from DuckDB", () => {
  const columns = schemaOf({ totals: t.list(t.int()), n: t.int() });
  const refusal = refusalOf(() => rowReader(columns)([null, 2n ** 60n]));
  expect(refusal).toContain("past 2^53");
  expect(refusalOf(() => userRowReader(columns)([null, 2 ** 60]))).toBe(refusal);
});

test("a user who changes a row changes no other", () => {
  const read = userRowReader(schemaOf({ items: t.list(t.int()), json: t.json() }));
  const values = [[1], "[1]"];
  for (const list of Object.values(read(values))) (list as number[]).push(2);
  expect(read(values)).toEqual({ items: [1], json: [1] });
});
