import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { stream, t } from "continuum-pipeline";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { packageRoot } from "../../../app/own-package.ts";
import { ThreadPool } from "../../../connectors/node-host/thread-pool.ts";
import { quote } from "../../../core/sql/text.ts";
import { SpoolWriter } from "../../../core/storage/source/spool/spool.ts";
import { seeded } from "../../laws/seeds.ts";
import { addRecord, endlessRoom, finish, spooling } from "./spooling.ts";

const { sql, newSpool } = await spooling();
const { spec } = stream("events", { columns: { n: t.int(), at: t.timestamp().fromTimestamp() }, time: "at" });

function spoolOf(records, options = {}) {
  const spool = newSpool(spec, options);
  for (const record of records) addRecord(spool, record);
  return spool;
}

/** Every third record has a key, and a few have headers. */
function numbered(count, options = {}) {
  const spool = newSpool(spec, options);
  const writer = new SpoolWriter(spool, 1, 2);
  for (let n = 0; n < count; n++) {
    const bytes = Buffer.from(`{"n":${n}}`);
    writer.add(n, n, bytes, 0, n % 3 ? -1 : 1, 0, bytes.length, 0, n % 50_001 ? 0 : 2);
  }
  return spool;
}

async function expectNumbered({ relation, decoded }, count) {
  const found = await sql.rows(`SELECT count(*), bool_and(_offset = place - 1 AND n = _offset AND epoch_ms("at") = n
      AND (key IS NULL) = (n % 3 > 0) AND (headers IS NULL) = (n % 50001 > 0) AND decode(value) = '{"n":' || n || '}')
    FROM (SELECT *, row_number() OVER () AS place FROM ${relation} POSITIONAL JOIN (SELECT n, "at" FROM ${decoded.relation}))`);
  expect(found).toEqual([[BigInt(count), true]]);
}

const hex = (bytes) => bytes && Buffer.from(bytes).toString("hex").toUpperCase();
const lastTime = Date.UTC(10_000) - 1;

test("DuckDB reads back every record, bit for bit", async () => {
  // These bytes make bad UTF-8 and every kind of NaN.
  const awkward = fc.array(fc.constantFrom(0, 1, 0x7f, 0xf0, 0xf4, 0xff), { maxLength: 40, size: "max" });
  const blob = fc.option(fc.oneof(fc.uint8Array({ maxLength: 400, size: "max" }), awkward.map(Buffer.from)), {
    freq: 3,
  });
  const large = fc.oneof(fc.maxSafeNat(), fc.constantFrom(2 ** 31, 2 ** 32 - 1, 2 ** 32));
  const record = fc.record({
    source: fc.oneof(fc.nat(1), fc.nat()),
    partition: fc.oneof(fc.nat(1), fc.nat()),
    offset: large,
    loggedAt: fc.oneof(large, fc.constantFrom(-1, 0, lastTime, lastTime + 1)),
    key: blob,
    value: blob,
    headers: blob,
  });
  await fc.assert(
    fc.asyncProperty(fc.array(record, { maxLength: 60, size: "max" }), async (records) => {
      const { relation } = await finish(spoolOf(records));
      const columns = `_source, _partition, _offset, epoch_ms("loggedAt"), hex(key), hex(value), hex(headers)`;
      expect(await sql.rows(`SELECT ${columns} FROM ${relation}`)).toEqual(
        records.map(({ source, partition, offset, loggedAt, key, value, headers }) => [
          ...[source, partition, BigInt(offset), loggedAt >= 0 && loggedAt <= lastTime ? BigInt(loggedAt) : null],
          ...[hex(key), hex(value), hex(headers) || null],
        ]),
      );
    }),
    seeded(1, 100),
  );
});

test("an empty spool has its columns and no rows", async () => {
  const { relation, decoded } = await finish(newSpool(spec));
  expect([await sql.rows(`FROM ${relation}`), await sql.rows(`FROM ${decoded.relation}`)]).toEqual([[], []]);
  const described = await sql.rows(`DESCRIBE FROM ${relation}`);
  expect(described.map(([name, type]) => `${name} ${type}`).join(", ")).toBe(
    "_source INTEGER, _partition INTEGER, _offset BIGINT, loggedAt TIMESTAMP WITH TIME ZONE, key BLOB, value BLOB, headers BLOB",
  );
});

test("threads write a spool's groups side by side, and its two files keep the records in order", async () => {
  const onUnavailable = vi.fn();
  const script = join(packageRoot(), "dist/app/cli/spool-thread-main.js");
  const threads = new ThreadPool({ script, count: 3, onUnavailable });
  const run = vi.spyOn(threads, "run");
  await expectNumbered(await finish(numbered(300_000, { threads })), 300_000);
  expect(run.mock.settledResults.map(({ value }) => value.rows)).toEqual([61_440, 61_440, 61_440, 61_440, 54_240]);
  expect(onUnavailable).not.toHaveBeenCalled();
  await threads.close();
});

test("if no thread can be started, that is said once, and the spool is written without", async () => {
  const onUnavailable = vi.fn();
  const threads = new ThreadPool({ script: join(packageRoot(), "missing.js"), count: 2, onUnavailable });
  await expectNumbered(await finish(numbered(130_000, { threads })), 130_000);
  expect(onUnavailable).toHaveBeenCalledOnce();
  await threads.close();
});

test("a reader waits while more groups are unwritten than there are threads", async () => {
  const releases = [];
  const threads = { count: 1, run: () => new Promise((resolve) => releases.push(resolve)) };
  const spool = numbered(130_000, { threads });
  const isReady = vi.fn();
  const ready = new SpoolWriter(spool, 1, 2).ready().then(isReady);
  await sql.run("SELECT 1");
  expect([releases.length, isReady.mock.calls.length]).toEqual([2, 0]);
  releases[0](undefined);
  await ready;
  releases[1](undefined);
  await expectNumbered(await finish(spool), 130_000);
});

test("a spool becomes a raw sibling when it is given its rejects' reasons and a footer", async () => {
  const { sibling } = await finish(numbered(130_000));
  const offsets = [0, 1, 61_439, 129_999];
  const rejects = `(SELECT 1 AS _source, 2 AS _partition, unnest([${offsets}]) AS _offset, 'é' || _offset AS reject)`;
  const footer = "x".repeat(300_000);
  const { path, rows } = await sibling.finish(sql, rejects, { continuum: footer });
  expect(rows).toBe(130_000);
  expect(
    await sql.rows(`SELECT decode(value), reject FROM read_parquet(${quote(path)}) WHERE reject NOT NULL`),
  ).toEqual(offsets.map((offset) => [`{"n":${offset}}`, `é${offset}`]));
  expect(await sql.rows(`SELECT decode(key), decode(value) FROM parquet_kv_metadata(${quote(path)})`)).toEqual([
    ["continuum", footer],
  ]);
});

test("a record of tens of megabytes is kept whole", async () => {
  const values = [randomBytes(5), randomBytes(40_000_000), randomBytes(5)];
  const { relation } = await finish(spoolOf(values.map((value, offset) => ({ offset, loggedAt: 0, value }))));
  const rows = await sql.rows(`SELECT value FROM ${relation}`);
  expect(values.map((value, index) => value.equals(rows[index][0].bytes))).toEqual([true, true, true]);
});

test("even tombstones fill a spool", () => {
  const tombstones = (count) => spoolOf(Array(count).fill({ offset: 0, loggedAt: 0 }), { bytesMax: 1000 });
  expect(tombstones(49)).toMatchObject({ full: false, count: 49, bytes: 980 });
  expect(tombstones(50).full).toBe(true);
});

test("once a spool has no room, each partition's reader knows the first offset that was refused", () => {
  const spool = newSpool(spec, { room: { ...endlessRoom, records: 3 } });
  const writers = [0, 1].map((partition) => new SpoolWriter(spool, 0, partition));
  for (const offset of [10, 11, 12])
    for (const writer of writers) writer.add(offset, 0, Buffer.alloc(0), 0, -1, 0, -1, 0, 0);
  expect(writers.map(({ refusedFrom }) => refusedFrom)).toEqual([12, 11]);
});
