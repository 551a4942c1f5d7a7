import { t } from "continuum-pipeline";
import fc from "fast-check";
import { expect, test } from "vitest";
import { streamSpec } from "../../../core/plan/stream-spec.ts";
import { quote } from "../../../core/sql/text.ts";
import { acceptedRows, decode } from "../../../core/storage/source/decode/decode.ts";
import { seeded } from "../../laws/seeds.ts";
import { addRecord, finish, spooling } from "./spooling.ts";

const { sql, task, newPath, newSpool } = await spooling();

const [firstTime, lastTime] = [Date.parse("0001-01-01"), Date.parse("9999-12-31")];
const integers = (min, max) => fc.bigInt(BigInt(min), BigInt(max)).map(String);
const decimals = (whole, places) =>
  fc.stringMatching(new RegExp(`^"-?[1-9][0-9]{0,${whole - 1}}[.][0-9]{${places}}"$`));
const isoTimes = (min, max) => fc.integer({ min, max }).map((ms) => JSON.stringify(new Date(ms)));

/** Each column's type, and some kinds of JSON for it. All of a column's values in one group are of one kind. */
const kinds = {
  int: [
    t.int(),
    integers(0, 3),
    integers(-(2 ** 31), 2 ** 31),
    integers(0, 2 ** 50),
    integers(-(2 ** 53) + 1, 2 ** 53 - 1),
  ],
  time: [
    t.timestamp(),
    isoTimes(1e12, 1e12 + 2000),
    isoTimes(lastTime - 1e10, lastTime),
    isoTimes(firstTime, lastTime),
  ],
  text: [
    t.string(),
    fc.constantFrom('""', '"a"', '"ab"', '"é\\n"'),
    fc.string({ unit: "binary" }).map(JSON.stringify),
    fc.nat(9).map((n) => `"${String(n).repeat(300)}"`),
  ],
  bigint: [t.bigint(), integers(-(2n ** 63n), 2n ** 63n - 1n)],
  float: [t.float(), fc.constantFrom("0.0", "-0.0"), fc.double({ min: -1e9, max: 1e9, noNaN: true }).map(String)],
  boolean: [t.boolean(), fc.boolean().map(String), fc.constant("true")],
  json: [t.json(), fc.constantFrom("[1]", '{"a":"b"}')],
  narrow: [t.decimal(9, 2), decimals(7, 2)],
  middle: [t.decimal(18, 4), decimals(14, 4)],
  wide: [t.decimal(38, 10), decimals(28, 10)],
};
const columns = Object.fromEntries(Object.entries(kinds).map(([name, [type]]) => [name, type.nullable()]));
const stream = streamSpec("events", { columns: { ...columns, at: t.timestamp().fromTimestamp() }, time: "at" });

function groupOf(rows, seed) {
  const values = Object.values(kinds).map(([, ...arbitraries], column) => {
    const [choice, nulls] = fc.sample(fc.noBias(fc.nat(59)), { seed: seed + column, numRuns: 2 });
    const own = arbitraries[choice % arbitraries.length];
    const orNull = [own, own, fc.oneof(own, fc.constant("null")), fc.constant("null")][nulls % 4];
    return fc.sample(orNull, { seed, numRuns: rows });
  });
  const messageOf = (row) => `{${Object.keys(kinds).map((name, column) => `"${name}":${values[column][row]}`)}}`;
  return Array.from({ length: rows }, (_, row) => messageOf(row));
}

const schemaOf = (path) =>
  sql.rows(
    `SELECT name, type, type_length, scale, precision, duckdb_type FROM parquet_schema(${quote(path)}) OFFSET 1`,
  );

/** The row groups whose statistics are not those of their rows. */
async function wrongStatistics(path, name) {
  const typed = (bound) => `cast_to_type(stats_${bound}_value, least)`;
  return sql.rows(`WITH groups AS (SELECT *, sum(row_group_num_rows) OVER (ORDER BY row_group_id) AS until
      FROM parquet_metadata(${quote(path)}) WHERE path_in_schema = '${name}'),
    found AS (SELECT row_group_id, min(f."${name}") AS least, max(f."${name}") AS greatest, count(*) - count(f."${name}") AS nulls
      FROM groups JOIN read_parquet(${quote(path)}, file_row_number = true) f
      ON file_row_number < until AND file_row_number >= until - row_group_num_rows GROUP BY ALL)
    SELECT '${name}', row_group_id FROM groups JOIN found USING (row_group_id) WHERE stats_null_count IS DISTINCT FROM nulls
      OR CASE WHEN stats_min_value IS NULL THEN ${name === "json" ? "false" : `least NOT NULL AND greatest(strlen(least::TEXT), strlen(greatest::TEXT)) < 256`}
        ELSE ${typed("min")} <> least OR ${typed("max")} <> greatest END`);
}

test("a segment made of a spool's chunks has the types and rows of one that DuckDB writes, and true statistics", async () => {
  const sizes = fc.array(fc.constantFrom(1, 2, 33, 256, 257, 258, 600), { minLength: 2, maxLength: 4 });
  const law = fc.asyncProperty(sizes, fc.noShrink(fc.nat()), async (groups, seed) => {
    const spool = newSpool(stream);
    let offset = 0;
    for (const [at, rows] of groups.entries()) {
      for (const value of groupOf(rows, seed + 100 * at))
        addRecord(spool, { partition: offset % 3, offset: offset++, loggedAt: offset, value: Buffer.from(value) });
      spool.seal();
    }
    const { segment, relation } = await finish(spool);
    const [ours, theirs] = [newPath(), newPath()];
    await segment.write(ours, { continuum: "{}" });
    const { table } = await decode(task, stream, { relation });
    await sql.run(`COPY (FROM ${acceptedRows(stream, table)}) TO ${quote(theirs)}`);

    expect(await schemaOf(ours)).toEqual(await schemaOf(theirs));
    const rowsOf = (path) => sql.rows(`SELECT f::VARCHAR FROM read_parquet(${quote(path)}) f ORDER BY _offset`);
    expect(await rowsOf(ours)).toEqual(await rowsOf(theirs));
    for (const name of [...Object.keys(stream.columns), "_source", "_partition", "_offset"])
      expect(await wrongStatistics(ours, name)).toEqual([]);
    for (const name of ["int", "bigint", "text"]) {
      const [[least, greatest]] = await sql.rows(
        `SELECT min("${name}")::TEXT, max("${name}")::TEXT FROM ${quote(theirs)}`,
      );
      const bounds = segment.boundsOf(name);
      if (bounds || (name !== "text" && least !== null)) expect(bounds).toEqual({ least, greatest });
    }
  });
  await fc.assert(law, seeded(1, 4));
});

test("text with few values gets a dictionary, and each column's chunks lie side by side", async () => {
  const spool = newSpool(stream);
  for (let offset = 0; offset < 200; offset++) {
    const text = offset < 100 ? offset % 3 : offset;
    addRecord(spool, { offset, loggedAt: 0, value: Buffer.from(`{"text":"${text}"}`) });
    if (offset === 99) spool.seal();
  }
  const path = newPath();
  await (await finish(spool)).segment.write(path, {});
  const [first, second] = await sql.numbers(`SELECT dictionary_page_offset, data_page_offset, total_compressed_size
    FROM parquet_metadata(${quote(path)}) WHERE path_in_schema = 'text' ORDER BY row_group_id`);
  expect(second.slice(0, 2)).toEqual([Number.NaN, first[0] + first[2]]);
});

test("a spool with a doubtful message, or of a stream with a list, is no segment", async () => {
  const withList = streamSpec("events", {
    columns: { list: t.list(t.int()), at: t.timestamp().fromTimestamp() },
    time: "at",
  });
  for (const [spec, value] of [
    [stream, '{"int":"x"}'],
    [withList, '{"list":[]}'],
  ]) {
    const spool = newSpool(spec);
    addRecord(spool, { offset: 0, loggedAt: 0, value: Buffer.from(value) });
    expect((await finish(spool)).segment).toBeUndefined();
  }
});
