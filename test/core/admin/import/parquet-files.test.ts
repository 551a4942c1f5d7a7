import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { count, job, open, stream, t, tumbling } from "../../../../app/index.ts";
import { cleanCsv, cleanRows, orderColumns, project } from "./project.ts";

const fixture = (name: string) => readFileSync(new URL(`../../../fixtures/ingest/${name}.parquet`, import.meta.url));
const inBerlin = t.timestamp({ zone: "Europe/Berlin" });
const zoned = stream("orders", { columns: { ...orderColumns, placedAt: inBerlin }, time: "placedAt" });

test.each(["pyarrow", "int96"])("the instants in %s.parquet don't move with the column's zone", async (name) => {
  const { ingest, rows } = await project({ streams: [zoned] });
  await ingest(fixture(name), { archive: true });
  expect(await rows()).toEqual(cleanRows);
});

test("parquetjs-lite's files give the same rows", async () => {
  const { ParquetSchema, ParquetWriter } = createRequire(import.meta.url)("parquetjs-lite");
  const { root, continuum, rows } = await project({ streams: [zoned] });
  const [text, file] = [{ type: "UTF8" }, join(root, "lite.parquet")];
  const columns = { orderId: text, shop: text, price: { type: "DOUBLE" }, placedAt: { type: "TIMESTAMP_MILLIS" } };
  const writer = await ParquetWriter.openFile(new ParquetSchema(columns), file);
  for (const row of cleanRows) await writer.appendRow(row);
  await writer.close();
  await continuum.ingest("orders", file);
  expect(await rows()).toEqual(cleanRows);
});

test("decimals, 64-bit integers, nested fields and wall clocks arrive exactly", async () => {
  const columns = {
    wallClock: inBerlin,
    total: t.decimal(22, 2).nullable(),
    serial: t.bigint(),
    tags: t.list(t.string()).nullable().from("buyer", "tags"),
  };
  const { ingest, rows } = await project({ streams: [stream("orders", { columns, time: "wallClock" })] });
  await ingest(fixture("pyarrow"));
  expect(await rows()).toEqual([
    {
      wallClock: new Date("2024-03-01T08:05Z"),
      total: "12345678901234567890.12",
      serial: 2n ** 53n + 1n,
      tags: ["new"],
    },
    { wallClock: new Date("2024-03-13T20:20Z"), total: null, serial: -1n, tags: null },
  ]);
});

test("a folder named a=b gives column a only to files that lack it", async () => {
  const lake = stream("orders", { columns: { ...orderColumns, region: t.string(), batch: t.int() }, time: "placedAt" });
  const { write, root, continuum, rows } = await project({ streams: [lake] });
  write("lake/region=a%2Fb/batch=1/shop=other/part.parquet", fixture("int96"));
  write("lake/region=c/batch=2/part[0].parquet", fixture("int96"));
  write("lake/_temporary/part.parquet", "unfinished");
  await continuum.ingest("orders", join(root, "lake"), { archive: true });
  expect(await rows()).toEqual(
    cleanRows.flatMap((row) => [
      { ...row, region: "a/b", batch: 1 },
      { ...row, region: "c", batch: 2 },
    ]),
  );
  write("lake/_delta_log/0.json", "{}");
  await expect(continuum.ingest("orders", join(root, "lake"))).rejects.toThrow(/Delta/);
});

test("an import fills segments, reaches jobs beside the log, and can itself be imported", async () => {
  const small = stream("orders", { columns: orderColumns, time: "placedAt", archive: { segmentSize: "4KiB" } });
  const daily = job(
    "daily",
    small.window(tumbling("1d")).aggregate(() => ({ orders: count() })),
  );
  const { ingest, continuum, root, rows } = await project({ jobs: [daily] });
  const history = Array.from({ length: 150 }, (_, at) => `h${at},north,1,${1_700_000_000 + at}`);
  await ingest(["orderId,shop,price,placedAt", ...history].join("\n"), { archive: true });
  await ingest(cleanCsv);
  await continuum.run({ once: true });
  await ingest(cleanCsv, { archive: true, again: true });
  const all = await rows();
  expect((await continuum.query(daily)).map(({ orders }) => orders)).toEqual([150, 2, 2]);

  await continuum.archive();
  const other = await project();
  const segments = join(root, ".continuum/store/streams/orders/segments");
  const { files } = await other.continuum.ingest("orders", segments, { archive: true });
  expect(files.length).toBeGreaterThan(3);
  expect(await other.rows()).toEqual(all);
});

test("a refused import leaves nothing of its earlier files", async () => {
  const { continuum, write, rows } = await project();
  const files = [write("a.parquet", fixture("int96")), write("b.csv", "other\n1\n")];
  await expect(continuum.ingest("orders", files, { archive: true })).rejects.toThrow(/b\.csv was refused/);
  expect(await rows()).toEqual([]);
  expect(await continuum.ingest("orders", files.slice(0, 1), { archive: true })).toMatchObject({ accepted: 2 });
});

test("binary values are base64 whatever their bytes, at any depth", async () => {
  const binary = { id: t.string(), fixed: t.string(), nested: t.json(), byId: t.json() };
  const columns = { placedAt: t.timestamp(), ...binary, number: t.int().from("file_row_number") };
  const { ingest, rows } = await project({ streams: [stream("orders", { columns, time: "placedAt" })] });
  const { files } = await ingest(fixture("binary"));
  expect(files[0]?.notes).toContain('Column "id" is binary, and was read as base64.');
  const [ones, slashes] = ["ffffff", "2f2f2f2f"].map((hex) => Buffer.from(hex, "hex").toString("base64"));
  expect(await rows()).toMatchObject([
    {
      id: ones,
      fixed: "YWJj",
      nested: { ids: [ones, slashes] },
      byId: { "////": slashes, "Ly8vLw==": ones },
      number: 7,
    },
    { id: slashes, fixed: ones, nested: null, byId: null, number: 8 },
  ]);
});

test("an undeclared column that can't be read is left out, and the others stay in the message", async () => {
  const { ingest, rows, root } = await project();
  const { files } = await ingest(fixture("split-decimal"), { archive: true });
  expect(files[0]?.notes).toEqual([expect.stringMatching(/^Column "tax" was left out.*BYTE_STREAM_SPLIT/)]);
  expect(await rows()).toEqual(cleanRows);

  const wider = stream("orders", { columns: { ...orderColumns, serial: t.int().nullable() }, time: "placedAt" });
  const later = await open({ streams: [wider] }, { root });
  onTestFinished(() => later.close());
  await later.run({ once: true });
  expect(await later.query("orders")).toMatchObject([{ serial: 1 }, { serial: 2 }]);
});

test.each<[string, Buffer, RegExp]>([
  ["a declared column's encoding", fixture("split-decimal"), /column "tax".*BYTE_STREAM_SPLIT.*default encoding/],
  ["a map with no values", fixture("map-of-keys"), /map with keys and no values.*without that column/],
  ["a damaged page", fixture("pyarrow").fill(0xff, 4, 30), /column "orderId".*may be damaged/],
  ["encryption", Buffer.from("PARE\x20\0\0\0"), /encrypted/],
])("a file that can't be read for %s is named, with the way out", async (_, contents, cause) => {
  const columns = { ...orderColumns, tax: t.decimal(10, 2).nullable() };
  const { ingest, root } = await project({ streams: [stream("orders", { columns, time: "placedAt" })] });
  const error = await ingest(contents).catch((thrown: unknown) => thrown);
  expect(error).toMatchObject({ kind: "invalid", message: expect.stringMatching(cause) });
  expect(String(error)).toContain(`${join(root, "input")} was refused.`);
});
