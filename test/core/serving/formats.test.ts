import { RecordBatchReader, tableFromIPC } from "apache-arrow";
import { stream, t } from "continuum-pipeline";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { encodeArrow, encodeText } from "../../../app/cli/output/encode-result.ts";
import { encodeRows } from "../../../app/cli/output/rows.ts";
import { Result } from "../../../app/operations/result.ts";
import { arrowRows, arrowTable } from "../../../core/base/schema/arrow.ts";
import type { Schema } from "../../../core/base/schema/data-type.ts";
import { toDuckValue } from "../../../core/base/schema/values.ts";
import { ident, sqlType } from "../../../core/sql/text.ts";
import { Project } from "../project.ts";
import { setLimits } from "../set-limits.ts";

let project: Project;
beforeAll(async () => {
  project = await Project.open({ streams: [stream("unused", { columns: { at: t.timestamp() }, time: "at" })] });
});
afterAll(() => project.close());

const schemaOf = (columns): Schema =>
  stream("s", { columns: { ...columns, at: t.timestamp() }, time: "at" }).spec.columns;

function resultOfSql(columns: Schema, rows: string): Result {
  return new Result(project.internals, "testing", undefined, async () => ({ columns, rows }));
}

function resultOf(columns: Schema, rows: readonly object[]): Result {
  const all = Object.entries(columns);
  return new Result(project.internals, "testing", undefined, async ({ sql }) => {
    const table = await sql.create(all.map(([name, type]) => `${ident(name)} ${sqlType(type)}`));
    await sql.append(
      table,
      rows.map((row) => all.map(([name, type]) => toDuckValue(row[name], type, name))),
    );
    return { columns, rows: table };
  });
}

async function bytesOf(chunks: AsyncIterable<string | Uint8Array>): Promise<Buffer> {
  const all = [];
  for await (const chunk of chunks) all.push(Buffer.from(chunk));
  return Buffer.concat(all);
}

const awkward = [
  "",
  "=1+1",
  "-1+2",
  "-0.50",
  "-5\n",
  "@a",
  "+",
  "\t=1",
  "\r",
  "a;b",
  'say "a,b"',
  "a\nb",
  "\0",
  "\\",
  "東京😀",
];
const text = fc.oneof(fc.constantFrom(...awkward), fc.string({ unit: "grapheme", maxLength: 20 }));
const edges = [0, -0, 1, -100, 1e20, 1e21, -1.5e300, 1e-6, 1e-7, 5e-324, Number.NaN, Infinity, -Infinity];
const float = fc.oneof(
  fc.constantFrom(...edges),
  fc.double(),
  fc.integer().map((n) => n / 1000),
);
const time = fc.date({ min: new Date("0001-01-01"), max: new Date("9999-12-31"), noInvalidDate: true });
const orNull = (values) => fc.option(values, { freq: 6 });
const columns = schemaOf({
  'a "text", it\'s': t.string().nullable(),
  int: t.int().nullable(),
  big: t.bigint().nullable(),
  float: t.float().nullable(),
  price: t.decimal(30, 2).nullable(),
  share: t.decimal(2, 2).nullable(),
  flag: t.boolean().nullable(),
  lists: t.list(t.list(t.float().nullable()).nullable()).nullable(),
  struct: t.struct({ text: t.string().nullable(), times: t.list(t.timestamp()), big: t.bigint() }).nullable(),
});
const row = fc.record({
  'a "text", it\'s': orNull(text),
  int: orNull(fc.maxSafeInteger()),
  big: orNull(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)),
  float: orNull(float),
  price: orNull(fc.integer().map((n) => (n / 100).toFixed(2))),
  share: orNull(fc.constantFrom("0.00", "0.50", "-0.07")),
  flag: orNull(fc.boolean()),
  lists: orNull(fc.array(orNull(fc.array(orNull(float), { maxLength: 2 })), { maxLength: 2 })),
  struct: orNull(fc.record({ text: orNull(text), times: fc.array(time, { maxLength: 2 }), big: fc.bigInt(-9n, 9n) })),
  at: time,
});
// More than one of DuckDB's chunks.
const rows = fc.sample(row, 2500);
const withJson = schemaOf({ json: t.json(), list: t.list(t.json()) });
const jsonRows = [{ a: [1.5, "b"] }, "=text", null].map((json) => ({ json, list: [json], at: new Date(0) }));
const cases = [
  ["every type", columns, rows],
  ["JSON", withJson, jsonRows],
  ["no rows", { ...columns, ...withJson }, []],
] as const;

test.each(cases)("with %s, text in bulk is exactly what JavaScript writes", async (_, columns, rows) => {
  setLimits({ pageRows: 1000 });
  const result = resultOf(columns, rows);
  const read = await result.rows();
  for (const [format, formulaGuard] of [
    ["csv", true],
    ["csv", false],
    ["json", true],
    ["jsonl", true],
  ] as const) {
    const inBulk = await bytesOf(result.read((evaluated) => encodeText(evaluated, { format, formulaGuard })));
    const byRow = await bytesOf(encodeRows([read], { format, formulaGuard, columns: Object.keys(columns) }));
    expect(inBulk.toString().split("\n")).toEqual(byRow.toString().split("\n"));
  }
});

test.each(cases)("with %s, Arrow in bulk has the types and values of Arrow by row", async (_, columns, rows) => {
  const result = resultOf(columns, rows);
  const byRow = await arrowTable(columns, await result.rows());
  const written = (layout) => bytesOf(result.read((evaluated) => encodeArrow(evaluated, layout)));
  const file = await written("file");
  expect(file.subarray(0, 6).toString()).toBe("ARROW1");
  for (const table of [await result.arrow(), tableFromIPC(file), tableFromIPC(await written("stream"))]) {
    expect(table.schema.fields.map(String)).toEqual(byRow.schema.fields.map(String));
    expect(arrowRows(table, columns)).toEqual(arrowRows(byRow, columns));
  }
});

test("an int past 2^53 is refused before anything is written, wherever it is", async () => {
  const { totals } = schemaOf({ totals: t.struct({ sums: t.list(t.int()) }) });
  const result = resultOfSql({ totals }, "(SELECT { sums: [1, -9007199254740993]::BIGINT[] } AS totals)");
  for (const encode of [
    (rows) => encodeArrow(rows, "stream"),
    (rows) => encodeText(rows, { format: "csv", formulaGuard: true }),
  ])
    await expect(result.read(encode)[Symbol.asyncIterator]().next()).rejects.toThrow(
      /"totals.sums" is an int, and -9007199254740993 is past/,
    );
});

test.each(["stream", "file"] as const)(
  "Arrow's %s is written a batch at a time, as its reader takes it",
  async (layout) => {
    const total = 20_000;
    let read = 0;
    const { n } = schemaOf({ n: t.int() });
    const chunks = resultOfSql({ n }, `(FROM range(${total}) _numbers(n))`).read((evaluated) => {
      const { sql } = evaluated.task;
      const real = sql.chunks.bind(sql);
      vi.spyOn(sql, "chunks").mockImplementation(async function* (...asked) {
        for await (const chunk of real(...asked)) {
          read += chunk.rowCount;
          yield chunk;
        }
      });
      return encodeArrow(evaluated, layout);
    });
    const parts = [];
    const readBeforeEach = [];
    for await (const bytes of chunks) {
      parts.push(bytes);
      readBeforeEach.push(read);
    }
    const batches = RecordBatchReader.from(Buffer.concat(parts)).readAll();
    const writtenWithEach = batches.map((batch) => Number(batch.getChild("n").at(-1)) + 1);
    expect(readBeforeEach).toEqual([...writtenWithEach, total]);
    expect(readBeforeEach[0]).toBeLessThan(total / 5);
    expect(parts[0].length).toBeGreaterThan(8 * readBeforeEach[0]);
  },
);
