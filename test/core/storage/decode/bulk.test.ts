import { t } from "continuum-pipeline";
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { declaredColumns, streamSpec } from "../../../../core/plan/stream-spec.ts";
import { encodeHeaders } from "../../../../core/ports/headers.ts";
import { exactJsonSql } from "../../../../core/sql/live-rows.ts";
import { ident } from "../../../../core/sql/text.ts";
import { LayoutReaders } from "../../../../core/storage/source/bulk-decode/layout-readers.ts";
import { decode } from "../../../../core/storage/source/decode/decode.ts";
import { seeded } from "../../../laws/seeds.ts";
import { addRecord, finish, spooling } from "../spooling.ts";
import { messagesFor, oddBytes, oddTimes, oddValues, randomColumns, scalarColumns } from "./live-messages.ts";
import { randomTables, tableMessagesFor } from "./table-messages.ts";

const { sql, task, newSpool } = await spooling();
afterEach(() => vi.restoreAllMocks());

/** So many of one message have the decoder learn its layout. */
const lessonRows = 256;

function streamOf(columns) {
  return streamSpec("events", { columns: { ...columns, logged: t.timestamp().fromTimestamp() }, time: "logged" });
}

const sent = (value) => ({ value: Buffer.from(value), key: null, headers: [], loggedAt: 5 });

async function outcomesOf(stream, messages, carryRaw = false) {
  const { table } = await decode(task, stream, messages, carryRaw);
  const values = Object.entries(stream.columns).map(([name, type]) => exactJsonSql(ident(name), type));
  const row = `CASE WHEN _reject IS NULL AND NOT _dead THEN json_array(${values})::VARCHAR END`;
  return sql.rows(`SELECT _offset, _dead, _reject, ${row} FROM ${table} WHERE _partition = 0 ORDER BY _offset`);
}

/**
 * Each lesson is a message whose layout is learned, and then some messages to compare. Holds those to what SQL alone makes of
 * them, and says how they were read.
 */
async function expectAgreement(stream, lessons) {
  const byLayout = vi.spyOn(LayoutReaders.prototype, "read");
  const spool = newSpool(stream);
  const compared = [];
  let offset = 0;
  const add = (message, partition) =>
    addRecord(spool, { ...message, partition, offset: offset++, headers: encodeHeaders(message.headers) });
  for (const { taught, messages } of lessons) {
    for (let copy = 0; taught && copy < lessonRows; copy++) add(taught, 1);
    for (const message of messages) add(message, 0);
    compared.push(...messages);
  }
  const spooled = await finish(spool);
  const fitted = byLayout.mock.results.filter(({ value }) => value === true).length;
  byLayout.mockRestore();
  const mark = sql.mark();
  const expected = await outcomesOf(stream, { relation: `(FROM ${spooled.relation} WHERE _partition = 0)` });
  const found = await outcomesOf(stream, spooled, offset % 2 === 0);
  await sql.dropSince(mark);
  expect(found.length).toBe(compared.length);
  for (const [at, { value, key }] of compared.entries())
    expect(found[at], `value ${value}, key ${key}`.slice(0, 500)).toEqual(expected[at]);
  return { fitted, doubtful: spooled.decoded.doubtful, rows: found.map((row) => row.at(-1)) };
}

/** A message with one of its values replaced, or with a few of its bytes changed. */
function variantsOf(message, otherValues) {
  const text = message.value.toString("latin1");
  const tokens = [...text.matchAll(/(?<=:\s*)(?:"(?:[^"\\]|\\.)*"|[-+.\w]+)/g)];
  const spliced = (at, cut, put) => ({
    ...message,
    value: Buffer.concat([message.value.subarray(0, at), Buffer.from(put), message.value.subarray(at + cut)]),
  });
  const replaced = fc.tuple(fc.nat(), otherValues).map(([place, value]) => {
    const token = tokens[place % tokens.length];
    return token ? spliced(token.index, token[0].length, value) : message;
  });
  const anyByte = fc.nat(255).map((byte) => [byte]);
  const mutated = fc
    .tuple(fc.nat(text.length), fc.constantFrom(0, 1, 1, 1, 2, Infinity), fc.oneof(oddBytes, anyByte))
    .map(([at, cut, put]) => spliced(at, cut, put));
  return fc.oneof(replaced, mutated);
}

function lessonsOf(common, odd, seed, variants) {
  const valuesIn = ({ value }) => value?.toString().match(/(?<=:\s*)(?:"(?:[^"\\]|\\.)*"|[-+.\w]+)/g) ?? [];
  const seen = fc.sample(odd, { seed, numRuns: 40 });
  const otherValues = fc.oneof(
    oddValues,
    oddTimes.map(JSON.stringify),
    fc.constantFrom("null", ...seen.flatMap(valuesIn)),
  );
  const taught = fc.sample(common, { seed, numRuns: 3 }).filter(({ value }) => value !== null);
  return [
    ...taught.map((message) => ({
      taught: message,
      messages: [message, ...fc.sample(variantsOf(message, otherValues), { seed, numRuns: variants })],
    })),
    { messages: seen },
  ];
}

test("values of every type, in a known layout or not, are decoded as SQL decodes them", async () => {
  const named = Object.values(scalarColumns).map((column, at) => [`c${at}`, at % 2 ? column.nullable() : column]);
  const stream = streamOf(Object.fromEntries(named));
  const { seed, numRuns } = seeded(1, 500);
  const lessons = lessonsOf(messagesFor(stream.columns, 0), messagesFor(stream.columns, 3), seed, numRuns);
  const { fitted, doubtful } = await expectAgreement(stream, lessons);
  expect(fitted).toBeGreaterThan(100);
  expect(doubtful).toBeGreaterThan(100);
});

test("short numbers, which have readers of their own, are decoded as SQL decodes them", async () => {
  const types = [t.int(), t.bigint(), t.float(), t.decimal(6, 2), t.decimal(38, 20), t.decimal(4, 0), t.decimal(3, 3)];
  const stream = streamOf(Object.fromEntries(types.map((column, at) => [`c${at}`, column])));
  const digits = fc.stringMatching(/^-?(0|[0-9]{1,5}|[1-9][0-9]{11,16})(\.[0-9]{0,4}|\.[0-9]{11,16})?(e-?[0-9])?$/);
  const withValue = ([place, value]) => sent(`{${types.map((_, at) => `"c${at}":${at === place ? value : 0}`)}}`);
  const values = fc.oneof(digits, digits.map(JSON.stringify));
  const messages = fc.sample(fc.tuple(fc.nat(types.length - 1), values), seeded(4, 1500)).map(withValue);
  const { fitted, doubtful } = await expectAgreement(stream, [{ taught: withValue([0, 0]), messages }]);
  expect(Math.min(fitted, doubtful)).toBeGreaterThan(200);
});

test("with columns of any type and origin, each message is decoded as SQL decodes it", async () => {
  let fitted = 0;
  const law = fc.asyncProperty(randomColumns, fc.noShrink(fc.nat()), async (columns, seed) => {
    const stream = streamOf(columns);
    const lessons = lessonsOf(messagesFor(stream.columns, 0), messagesFor(stream.columns, 15), seed, 60);
    fitted += (await expectAgreement(stream, lessons)).fitted;
  });
  await fc.assert(law, seeded(2, 5));
  expect(fitted).toBeGreaterThan(0);
});

test("a table's writes and tombstones are decoded as SQL decodes them", async () => {
  const plainTables = fc.noBias(randomTables).filter(({ format }) => format === undefined);
  const law = fc.asyncProperty(plainTables, fc.noShrink(fc.nat()), async (table, seed) => {
    const lessons = lessonsOf(messagesFor(declaredColumns(table), 0), tableMessagesFor(table, 15), seed, 40);
    expect((await expectAgreement(table, lessons)).fitted).toBeGreaterThan(0);
  });
  await fc.assert(law, seeded(3, 2));
});

test("producers with several layouts each get code of their own, and none needs SQL", async () => {
  const stream = streamOf({ id: t.int(), name: t.string().nullable(), size: t.float().from("box", "size").nullable() });
  const messages = [
    '{"id":1,"name":"a","box":{"size":1.5,"other":[1]}}',
    '{"name": "é\\n", "id": -2}',
    '{"id":3,"box":null,"extra":{"id":4}}',
  ].map(sent);
  const lessons = [...messages.map((taught) => ({ taught, messages: [] })), { messages: [...messages, ...messages] }];
  const { fitted, doubtful, rows } = await expectAgreement(stream, lessons);
  expect({ fitted, doubtful }).toEqual({ fitted: 6, doubtful: 0 });
  expect(rows.slice(3).map((row) => JSON.parse(row).slice(0, 2).map(String))).toEqual([
    ["1", "a"],
    ["-2", "é\n"],
    ["3", "null"],
  ]);
});

test("where making code is forbidden, messages are decoded without", async () => {
  vi.spyOn(globalThis, "Function").mockImplementation(function forbidden() {
    throw new EvalError("Code generation from strings disallowed for this context");
  });
  const taught = sent('{"v":7}');
  const found = await expectAgreement(streamOf({ v: t.int() }), [{ taught, messages: [taught] }]);
  expect(found).toMatchObject({ fitted: 0, doubtful: 0, rows: [expect.stringContaining("7")] });
});

test("a name that looks like code is only a name", async () => {
  const name = '"); throw 1; //`\n';
  const taught = sent(JSON.stringify({ [name]: 7, [`${name}2`]: name }));
  const { fitted, rows } = await expectAgreement(streamOf({ v: t.int().from(name) }), [{ taught, messages: [taught] }]);
  expect([fitted, String(JSON.parse(rows[0])[0])]).toEqual([1, "7"]);
});
