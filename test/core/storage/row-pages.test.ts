import fc from "fast-check";
import { expect, test } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { liveValuesWriter } from "../../../core/base/live/user-values.ts";
import type { SignedRow, Value } from "../../../core/base/live/values.ts";
import { type Column, schemaOf, t } from "../../../core/base/schema/column.ts";
import type { Schema } from "../../../core/base/schema/data-type.ts";
import { readSignedRows } from "../../../core/sql/live-rows.ts";
import { emptyRows } from "../../../core/sql/text.ts";
import { encodeRows, writePages } from "../../../core/storage/parquet/row-pages.ts";
import { searchTimeoutMs, seeded } from "../../laws/seeds.ts";
import { rowValues, schemas, texts, times } from "../base/live-arbitraries.ts";
import { spooling } from "./spooling.ts";

const { sql, newPath } = await spooling();

interface Entry {
  readonly rows: readonly SignedRow[];
  readonly order: number;
}

async function expectRoundTrip(columns: Schema, entries: readonly Entry[]): Promise<void> {
  const encoded = entries.map(({ rows, order }) => ({ bytes: encodeRows(columns, rows), order }));
  const relation = writePages(newPath(), columns, encoded);
  expect(await readSignedRows(sql, columns, relation)).toEqual(entries.flatMap(({ rows }) => rows));
  const orders = await sql.numbers(`SELECT _order FROM ${relation}`);
  expect(orders.flat()).toEqual(entries.flatMap(({ rows, order }) => rows.map(() => order)));
  // With a filter, DuckDB skips over values in the pages, which is other code than reads them.
  const from = entries.at(-1)?.order ?? 0;
  expect(await readSignedRows(sql, columns, `(FROM ${relation} WHERE _order >= ${from} AND _sign = 1)`)).toEqual(
    entries.flatMap(({ rows, order }) => rows.filter(({ sign }) => order >= from && sign === 1)),
  );
  const wanted = `SELECT *, 1::INTEGER AS _sign, 1::BIGINT AS _order FROM ${emptyRows(columns)}`;
  expect(await namesAndTypes(relation)).toEqual(await namesAndTypes(wanted));
}

async function namesAndTypes(query: string): Promise<unknown[]> {
  return (await sql.rows(`DESCRIBE ${query}`)).map(([name, type]) => [name, type]);
}

const added = (values: readonly Value[], at: number): SignedRow => ({ values, time: at, id: `r${at}`, sign: 1 });

test("DuckDB reads back exactly the rows that were encoded", { timeout: searchTimeoutMs }, async () => {
  const cases = schemas.chain((columns) => {
    const row = fc.record({ values: rowValues(columns), time: times, id: texts, sign: fc.constantFrom(1, -1) });
    const entry = fc.record({ rows: fc.array(row, { maxLength: 10 }), order: fc.maxSafeInteger() });
    return fc.tuple(fc.constant(columns), fc.array(entry, { maxLength: 4 }));
  });
  await fc.assert(
    fc.asyncProperty(cases, ([columns, entries]) => expectRoundTrip(columns, entries)),
    seeded(1, 80),
  );
});

test("pages may be many, and longer than DuckDB's vectors or the scratch buffers", async () => {
  const columns = schemaOf({ flag: t.boolean(), items: t.list(t.struct({ n: t.int(), text: t.string() })) });
  const items = (length: number): Value => Array.from({ length }, (_, n) => (n % 5 === 0 ? null : [n, "x"]));
  const rows = (length: number): SignedRow[] =>
    Array.from({ length }, (_, at) => added([at % 7 === 0 ? null : at % 3 === 0, items(at % 4)], at));
  await expectRoundTrip(columns, [
    { rows: rows(4500), order: 0 },
    { rows: [added([true, items(5000)], 0), added([true, [[1, "é".repeat(2 ** 20)]]], 1)], order: 1 },
    ...Array.from({ length: 300 }, (_, order) => ({ rows: rows(order % 11), order })),
  ]);
});

test.each([
  ["mostly lists", (depth: number) => depth % 4 !== 0],
  ["structs", (_: number) => false],
  ["lists and structs", (depth: number) => depth % 2 === 1],
])("%s may nest to the limit, with a null at any level", async (_, isList) => {
  let column: Column = t.decimal(4, 2);
  let values: Value[] = [null, 5n];
  for (let depth = 0; depth < limits.nestingMax; depth++) {
    column = isList(depth) ? t.list(column) : t.struct({ inner: column });
    values = [null, ...values.map((value) => [value])];
  }
  await expectRoundTrip(schemaOf({ column }), [{ rows: values.map((value, at) => added([value], at)), order: 1 }]);
});

test("a lone surrogate from a user's function, in text or in JSON, does not spoil an entry", async () => {
  const columns = schemaOf({ text: t.string(), json: t.json() });
  const values = liveValuesWriter(columns)({ text: "\ud800", json: ["\ud800", "\\ud800", "\\\udfff😀"] });
  expect(values).toEqual(["\ufffd", JSON.stringify(["\ufffd", "\\ud800", "\\\ufffd😀"])]);
  await expectRoundTrip(columns, [{ rows: [added(values, 0)], order: 1 }]);
});

test("text keeps a leading byte order mark", async () => {
  await expectRoundTrip(schemaOf({ text: t.string() }), [{ rows: [added(["\ufeffa"], 0)], order: 1 }]);
});

const stored = {
  columns: schemaOf({
    text: t.string(),
    int: t.int(),
    big: t.bigint(),
    float: t.float(),
    price: t.decimal(5, 2),
    at: t.timestamp(),
    json: t.json(),
    items: t.list(t.struct({ flag: t.boolean() })),
  }),
  rows: [
    { values: ["é", -2, 3n, 1.5, -5n, 1000, "{}", [[true], [null], null, [false]]], time: 1, id: "a", sign: 1 },
    { values: [null, null, null, null, null, null, null, []], time: 2, id: "b", sign: -1 },
  ] satisfies SignedRow[],
  // Catalogs hold bytes like these. A new layout needs a new version, and these must still be read.
  bytes: Buffer.from(
    [
      "01 02 0b",
      "02 0e 04000000 0201 0200 02000000 c3a9",
      "02 10 04000000 0201 0200 feffffffffffffff",
      "02 10 04000000 0201 0200 0300000000000000",
      "02 10 04000000 0201 0200 000000000000f83f",
      "02 11 04000000 0201 0200 05000000 2d302e3035",
      "02 10 04000000 0201 0200 e803000000000000",
      "02 0e 04000000 0201 0200 02000000 7b7d",
      "05 19 06000000 0200 0601 0200 0a000000 0204 0203 0202 0204 0201 01",
      "02 10 0100000000000000 0200000000000000",
      "02 0a 01000000 61 01000000 62",
      "02 01 01",
    ]
      .join("")
      .replaceAll(" ", ""),
    "hex",
  ),
};

test("the stored format does not change", async () => {
  const { columns, rows, bytes } = stored;
  expect(encodeRows(columns, rows).toString("hex")).toBe(bytes.toString("hex"));
  expect(await readSignedRows(sql, columns, writePages(newPath(), columns, [{ bytes, order: 1 }]))).toEqual(rows);
});

test("an entry of an unknown version, of other columns or of the wrong length is refused", () => {
  const { columns, bytes } = stored;
  const write = (schema: Schema, given: Uint8Array) => () =>
    writePages(newPath(), schema, [{ bytes: given, order: 1 }]);
  const damaged = expect.objectContaining({ name: "ContinuumError", kind: "damaged" });
  expect(write(columns, Buffer.from([2, ...bytes.subarray(1)]))).toThrow(/has format 2.*Upgrade/);
  expect(write(schemaOf({ text: t.string() }), bytes)).toThrow(damaged);
  expect(write(columns, Buffer.from([...bytes, 0]))).toThrow(damaged);
  for (let length = 0; length < bytes.length; length++) {
    expect(write(columns, bytes.subarray(0, length))).toThrow(damaged);
  }
});
