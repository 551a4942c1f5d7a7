import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { Spool } from "../../../core/storage/source/spool/spool.ts";
import { seeded } from "../../laws/seeds.ts";

type Blob = Uint8Array | null;
type Row = readonly [piece: number, offset: number, loggedAt: number, key: Blob, value: Blob, headers: Blob];

const directory = mkdtempSync(join(tmpdir(), "spool-"));
const instance = await DuckDBInstance.create(":memory:", { autoinstall_known_extensions: "false" });
const connection = await instance.connect();
let files = 0;
afterAll(() => {
  connection.closeSync();
  instance.closeSync();
  rmSync(directory, { recursive: true });
});

const finished = new Set<Spool>();
const paths = new Map<Spool, string>();
function newSpool(bytesMax: number): Spool {
  const file = join(directory, `${++files}.parquet`);
  const spool = new Spool(file, bytesMax);
  paths.set(spool, file);
  return spool;
}

function spoolOf(rows: readonly Row[]): Spool {
  const spool = newSpool(1000);
  for (const [piece, offset, loggedAt, key, value, headers] of rows) {
    const bytes = Buffer.concat([Buffer.alloc(3), ...[key, value, headers].filter((part) => part !== null)]).subarray(
      2,
    );
    const valueStart = 1 + (key?.length ?? 0);
    const headersStart = valueStart + (value?.length ?? 0);
    const [keyLength, valueLength] = [key?.length ?? -1, value?.length ?? -1];
    spool.piece = piece;
    spool.add(offset, loggedAt, bytes, 1, keyLength, valueStart, valueLength, headersStart, headers?.length ?? 0);
  }
  return spool;
}

async function query(spool: Spool, sql: string): Promise<unknown[][]> {
  const file = paths.get(spool);
  if (!finished.has(spool)) spool.finish();
  finished.add(spool);
  return (await connection.runAndReadAll(sql, [file])).getRowsJS();
}

const hex = (bytes: Blob): string | null => bytes && Buffer.from(bytes).toString("hex").toUpperCase();

test("DuckDB reads back every record, bit for bit", async () => {
  // These bytes make bad UTF-8 and every kind of NaN.
  const awkward = fc.array(fc.constantFrom(0, 1, 0x7f, 0xf0, 0xf4, 0xff), { maxLength: 40, size: "max" });
  const blob = fc.option(fc.oneof(fc.uint8Array({ maxLength: 400, size: "max" }), awkward.map(Buffer.from)), {
    freq: 3,
  });
  const large = fc.oneof(fc.maxSafeNat(), fc.constantFrom(2 ** 31, 2 ** 32 - 1, 2 ** 32));
  const row = fc.tuple(fc.nat(), large, fc.oneof(large, fc.constant(-1)), blob, blob, blob);
  const sql = `SELECT piece, "offset", logged_at, hex(key), hex(value), hex(headers) FROM read_parquet($1)`;
  await fc.assert(
    fc.asyncProperty(fc.array(row, { maxLength: 60, size: "max" }), async (rows) => {
      expect(await query(spoolOf(rows), sql)).toEqual(
        rows.map(([piece, offset, loggedAt, key, value, headers]) => [
          ...[piece, BigInt(offset), BigInt(loggedAt)],
          ...[hex(key), hex(value), hex(headers) || null],
        ]),
      );
    }),
    seeded(1, 100),
  );
});

test("an empty spool has its columns and no rows", async () => {
  expect(await query(newSpool(1), "FROM read_parquet($1)")).toEqual([]);
  const described = await query(newSpool(1), "DESCRIBE FROM read_parquet($1)");
  expect(described.map(([name, type]) => `${name} ${type}`).join(", ")).toBe(
    "piece INTEGER, offset BIGINT, logged_at BIGINT, key BLOB, value BLOB, headers BLOB",
  );
});

test("many records make many row groups, and nulls stay in their rows", async () => {
  const spool = newSpool(Infinity);
  const bytes = Buffer.from("0123456789abcdefghij");
  for (let n = 0; n < 1_000_000; n++) spool.add(n, n, bytes, 0, n % 3 ? -1 : 1, 0, n % 20, 0, n % 50_001 ? 0 : 2);
  const sql = `SELECT count(*), count(DISTINCT "offset"), bool_and(
      (key IS NULL) = ("offset" % 3 > 0) AND (headers IS NULL) = ("offset" % 50001 > 0)
      AND decode(value) = left('${bytes}', "offset" % 20)) FROM read_parquet($1)`;
  expect(spool.count).toBe(1_000_000);
  expect(await query(spool, sql)).toEqual([[1_000_000n, 1_000_000n, true]]);
  expect(await query(spool, "SELECT num_row_groups::INT FROM parquet_file_metadata($1)")).toEqual([[17]]);
});

test("a record of tens of megabytes is kept whole", async () => {
  const values = [randomBytes(5), randomBytes(40_000_000), randomBytes(5)];
  const rows = await query(
    spoolOf(values.map((value) => [0, 0, 0, null, value, null])),
    "SELECT value FROM read_parquet($1)",
  );
  expect(values.map((value, index) => value.equals(rows[index]?.[0] as Uint8Array))).toEqual([true, true, true]);
});

test("even tombstones fill a spool", () => {
  const tombstones = (count: number): Spool => spoolOf(Array(count).fill([0, 0, 0, null, null, null]));
  expect(tombstones(49)).toMatchObject({ full: false, count: 49, bytes: 980 });
  expect(tombstones(50).full).toBe(true);
});
