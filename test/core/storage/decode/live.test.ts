import { tmpdir } from "node:os";
import { blobValue } from "@duckdb/node-api";
import { type Column, t } from "continuum-pipeline";
import fc from "fast-check";
import { afterAll, expect, test, vi } from "vitest";
import { limits } from "../../../../core/base/limits.ts";
import { type StreamSpec, streamSpec } from "../../../../core/plan/stream-spec.ts";
import type { Format } from "../../../../core/ports/format.ts";
import { encodeHeaders } from "../../../../core/ports/headers.ts";
import { Database } from "../../../../core/sql/database.ts";
import { exactJsonSql, valuesParser } from "../../../../core/sql/live-rows.ts";
import { ident } from "../../../../core/sql/text.ts";
import { MemoryBudget } from "../../../../core/storage/memory-budget.ts";
import { decode } from "../../../../core/storage/source/decode/decode.ts";
import { liveDecoder, type Outcome } from "../../../../core/storage/source/live-decode/decoder.ts";
import type { ScanTask } from "../../../../core/storage/tasks/task.ts";
import { seeded } from "../../../laws/seeds.ts";
import { messagesFor, randomColumns, type Sent, scalarColumns } from "./live-messages.ts";
import { randomTables, tableMessagesFor } from "./table-messages.ts";

const memory = new MemoryBudget(limits.memoryBytesDefault);
const database = await Database.open({ memoryBytes: memory.queryBytes, threads: 1, spillDirectory: tmpdir() });
afterAll(() => database.close());

function streamOf(columns: Record<string, Column>, format?: Format): StreamSpec {
  const logged = t.timestamp().fromTimestamp();
  return streamSpec("events", { columns: { ...columns, logged }, time: "logged", format });
}

function sent(value: string | Buffer | null, rest: Partial<Sent> = {}): Sent {
  return {
    value: typeof value === "string" ? Buffer.from(value) : value,
    key: null,
    headers: [],
    loggedAt: 5,
    ...rest,
  };
}

async function inSql(stream: StreamSpec, messages: readonly Sent[]): Promise<Outcome[]> {
  const sql = await database.connect();
  try {
    const raw = await sql.create(["_offset BIGINT", "ms DOUBLE", "key BLOB", "value BLOB", "headers BLOB"]);
    const rows = messages.map(({ loggedAt, key, value, headers }, at) => {
      const parts = [key, value, headers.length > 0 ? encodeHeaders(headers) : null];
      return [BigInt(at), loggedAt, ...parts.map((bytes) => bytes && blobValue(bytes))];
    });
    await sql.append(raw, rows);
    const loggedAt = "CASE WHEN ms BETWEEN 0 AND 253402300799999 THEN make_timestamptz(ms::BIGINT * 1000) END";
    const input = `(SELECT 0 AS _source, 0 AS _partition, *, ${loggedAt} AS "loggedAt" FROM ${raw})`;
    const { table } = await decode({ sql, memory, erasedOf: () => undefined } as ScanTask, stream, { relation: input });
    const values = Object.entries(stream.columns).map(([name, type]) => exactJsonSql(ident(name), type));
    const found = await sql.rows(
      `SELECT _dead, _reject, json_array(${values})::VARCHAR FROM ${table} ORDER BY _offset`,
    );
    const parse = valuesParser(Object.values(stream.columns));
    return found.map(([isDead, reason, json]) => {
      if (isDead) return "tombstone";
      return reason === null ? parse(JSON.parse(json as string)) : "rejected";
    });
  } finally {
    sql.close();
  }
}

/** Each message lies between bytes that would change its meaning, in a buffer that is then wiped. */
async function live(stream: StreamSpec, messages: readonly Sent[]): Promise<readonly Outcome[]> {
  const writer = liveDecoder(stream)();
  const gap = Buffer.from('1"}');
  for (const [offset, { loggedAt, key, value, headers }] of messages.entries()) {
    const encoded = encodeHeaders(headers);
    const all = Buffer.concat([gap, key ?? gap, gap, value ?? gap, gap, encoded]);
    const valueStart = 2 * gap.length + (key ?? gap).length;
    writer.add(
      offset,
      loggedAt,
      offset % 2 === 0 ? all : new Uint8Array(all.buffer, all.byteOffset, all.length),
      gap.length,
      key?.length ?? -1,
      valueStart,
      value?.length ?? -1,
      all.length - encoded.length,
      encoded.length,
    );
    all.fill(0);
  }
  const { offsets, outcomes } = await writer.finish();
  expect(offsets).toEqual([...messages.keys()]);
  return outcomes;
}

function describeMessage({ value, key, headers }: Sent): string {
  return `value ${value}, key ${key}, headers ${headers.join(" ")}`.slice(0, 500);
}

/** Holds each outcome that isn't doubtful to the SQL decoder's, and gives them all. */
async function expectAgreement(stream: StreamSpec, messages: readonly Sent[]): Promise<readonly Outcome[]> {
  const expected = await inSql(stream, messages);
  const found = await live(stream, messages);
  for (const [at, message] of messages.entries())
    if (found[at] !== "doubtful") expect(found[at], describeMessage(message)).toEqual(expected[at]);
  return found;
}

const sample = (stream: StreamSpec, oddness: number, options: { seed: number; numRuns: number }): Sent[] =>
  fc.sample(messagesFor(stream.columns, oddness), options);

/** It passes JSON through, and has a message's length decide whether to reject it or to replace its key. */
const passThrough: Format = {
  kind: "format",
  identity: "pass-through",
  decode: async (messages) =>
    messages.map(({ key, value }) => {
      if (value.length % 11 === 0) return { reject: "Unlucky." };
      const json = Buffer.from(value).toString().replaceAll("\ufffd", "\ud800");
      return key && value.length % 2 === 0 ? { json, key: Buffer.from(key).toString().trim() } : { json };
    }),
};

test.each(Object.entries(scalarColumns))("any spelling is decoded as in SQL, or is doubtful: %s", async (_, v) => {
  const stream = streamOf({ v });
  const common = sample(stream, 0, seeded(1, 100));
  const found = await expectAgreement(stream, [...common, ...sample(stream, 100, seeded(2, 400))]);
  for (const [at, message] of common.entries()) expect(found[at], describeMessage(message)).toBeInstanceOf(Array);
  expect(found).toContain("rejected");
});

test("with columns of any type and origin, each message is decoded as in SQL, or is doubtful", async () => {
  const formats = fc.constantFrom(undefined, undefined, passThrough);
  const law = fc.asyncProperty(randomColumns, formats, fc.noShrink(fc.nat()), async (columns, format, seed) => {
    const stream = streamOf(columns, format);
    await expectAgreement(stream, sample(stream, 15, { seed, numRuns: 200 }));
  });
  await fc.assert(law, seeded(3, 8));
});

test("a table's writes, tombstones and captured changes are decoded as in SQL, or are doubtful", async () => {
  const kinds = new Set<unknown>();
  const law = fc.asyncProperty(fc.noBias(randomTables), fc.noShrink(fc.nat()), async (table, seed) => {
    const found = await expectAgreement(table, fc.sample(tableMessagesFor(table, 15), { seed, numRuns: 150 }));
    const position = Object.keys(table.columns).indexOf("_change");
    for (const outcome of found) kinds.add(typeof outcome === "string" ? outcome : outcome[position]);
  });
  await fc.assert(law, seeded(5, 8));
  expect(kinds).toEqual(new Set([null, "tombstone", "delete", "truncate", "snapshot", "rejected", "doubtful"]));
});

test("common spellings are never doubtful, wherever a column comes from", async () => {
  for (const [name, column] of Object.entries(scalarColumns)) {
    const stream = streamOf({
      nested: column.from("user", "id"),
      box: t.struct({ items: t.list(column.nullable()) }).nullable(),
      key: column.fromKey("id"),
      header: column.fromHeader("id"),
    });
    const messages = sample(stream, 0, seeded(4, 20));
    const found = await live(stream, messages);
    for (const [at, message] of messages.entries())
      expect(found[at], `${name}: ${describeMessage(message)}`).toBeInstanceOf(Array);
  }
});

test("the commonest bad messages are rejected with no help from SQL", async () => {
  const bad = [
    ...["", "not json", "[1]", "{}", '{"id":1', '{"id":1}x', '{"id":null}', '{"id":"many"}', '{"id":NaN}'],
    ...['{"id":1.5}', '{"id":1,"id":1}', '{"id":1,"x":"\\ud800"}', Buffer.from('{"id":1,"x":"\xe9"}', "latin1")],
  ];
  const found = await expectAgreement(streamOf({ id: t.int() }), [sent(null), ...bad.map((value) => sent(value))]);
  expect(found).toEqual(["tombstone", ...bad.map(() => "rejected")]);
});

test("a long number is doubtful only where SQL would hold it against an exact column", async () => {
  const long = "51.1234567890123456789";
  const values = [`{"v":1.5,"lat":${long}}`, `{"v":1.5,"old":{"v":${long}}}`, '{"v":1.50000000000000000001}'];
  const messages = values.map((value) => sent(value));
  expect(await expectAgreement(streamOf({ v: t.decimal(9, 2) }), messages)).toEqual([
    [150n, 5],
    "doubtful",
    "doubtful",
  ]);
});

test("numbers that DuckDB's own casts get wrong are left to SQL", async () => {
  const stream = streamOf({ f: t.float().nullable(), d: t.decimal(3, 2).nullable(), p: t.decimal(8, 8).nullable() });
  const values = [`{"f":${2 ** 91}}`, '{"d":"0.724e2"}', '{"d":"-0.09e2"}', '{"p":0.00008643}'];
  const messages = values.map((value) => sent(value));
  expect(await live(stream, messages)).toEqual(values.map(() => "doubtful"));
});

test("messages at the limits of depth and size cost only themselves", async () => {
  const deep = (levels: number): string => "[".repeat(levels) + "]".repeat(levels);
  const deepest = deep(limits.jsonNestingMax);
  const values = [`{"v":${deepest}}`, `{"v":[${deepest}]}`, `{"other":${deep(200_000)}}`];
  const messages = [...values.map((value) => sent(value)), sent("{}", { key: Buffer.alloc(limits.recordBytesMax) })];
  expect(await live(streamOf({ v: t.json() }), messages)).toEqual([[deepest, 5], "doubtful", "doubtful", "rejected"]);
});

test("a time with a pattern, or on a zone's clocks, is left to SQL", async () => {
  const stream = streamOf({
    a: t.timestamp({ format: "%Y%m%d%H" }).nullable(),
    b: t.timestamp({ zone: "Europe/Berlin" }).nullable(),
  });
  const messages = ['{"a":2024010110}', '{"b":"2024-01-01 10:00"}', '{"a":null}'].map((value) => sent(value));
  expect(await live(stream, messages)).toEqual(["doubtful", "doubtful", [null, null, 5]]);
});

test("a format is called once for a set of records, and what it throws is passed on", async () => {
  const decodeAll = vi.fn(passThrough.decode);
  const stream = streamOf({ v: t.int(), k: t.string().fromKey() }, { ...passThrough, decode: decodeAll });
  const messages = [sent('{"v":12}', { key: Buffer.from(" a") }), sent(null), sent('{"v":12345}')];
  expect(await live(stream, messages)).toEqual([[12, "a", 5], "tombstone", "rejected"]);
  expect(decodeAll).toHaveBeenCalledTimes(1);
  decodeAll.mockRejectedValueOnce(new Error("The registry is down."));
  await expect(live(stream, messages)).rejects.toThrow("The registry is down.");
});
