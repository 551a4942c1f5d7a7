import { copyFileSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { Folder } from "../../../app/cli/command.ts";
import { stored } from "./iceberg/tables.ts";

function folderWith(files: Record<string, string>): Folder {
  const folder = new Folder(files);
  onTestFinished(() => folder.remove());
  return folder;
}

async function definition(folder: Folder, file: string): Promise<string> {
  await folder.text(`init --file ${file}`);
  return readFileSync(folder.file("continuum.config.ts"), "utf8").replace(/\s+/g, " ");
}

test("init learns a spreadsheet's columns, and the project then runs as written", async () => {
  const sheet =
    "Sales\n\nOrder ID;zip;qty;price;paid;Placed at\n7;01234;2;1,5;TRUE;13.03.2024 09:05\n8;99999;;20;FALSE;01.04.2024 10:00\n";
  const folder = folderWith({ "sales.csv": sheet });
  expect(await definition(folder, "sales.csv")).toContain(
    'orderId: t.int().from("Order ID"), zip: t.string(), qty: t.int().nullable(), price: t.float(), paid: t.boolean(), placedAt: t.timestamp().from("Placed at"), }, time: "placedAt"',
  );
  const { child, ended } = folder.start("ingest sales -");
  child.stdin.end(gzipSync(`${sheet}9;1;many;1;TRUE;02.04.2024 10:00\n`));
  expect((await ended).stdout).toMatch(/Rejected line 6: Column "qty".*2 accepted, 1 rejected/s);
  await folder.text("run --once");
  expect(await folder.text("query sales-hourly --format csv")).toMatch(/2024-03-13T09:00.*2024-04-01T10:00/s);
  expect(await folder.text("init --file sales.csv")).toContain('stream("sales"');
});

test("init learns an Iceberg table's columns, and ingest says which snapshot it loaded", async () => {
  const folder = folderWith({});
  cpSync(stored("spark/deletes"), folder.file("sales"), { recursive: true });
  expect(await definition(folder, "sales")).toContain("id: t.int(), at: t.timestamp(), region: t.string(),");
  expect(await folder.text("ingest sales sales --archive")).toMatch(
    /Read Iceberg snapshot \d+, from .*v6.metadata.json.*Position deletes removed.*Added 7 records to the archive/s,
  );
});

test("init learns nested JSON, and writes odd names as text", async () => {
  const events = [
    { id: 1_710_364_800, ts: 1_710_364_800_000, user: { name: "a", tags: [1.5] }, any: 1, '_a"; b': "x" },
    { id: 1_710_364_801, ts: 1_710_364_801_000, user: { tags: [] }, any: [], '_a"; b': "y" },
  ];
  const folder = folderWith({ "events.json": JSON.stringify(events) });
  expect(await definition(folder, "events.json")).toContain(
    'id: t.int(), ts: t.timestamp(), user: t.struct({ name: t.string().nullable(), tags: t.list(t.float()), }), any: t.json(), aB: t.string().from("_a\\"; b"),',
  );
  expect(await folder.json("ingest events events.json")).toMatchObject({ accepted: 2, rejected: 0 });
});

test("init refuses stray quotes as ingest does, and passes on how to read the file", async () => {
  const folder = folderWith({});
  const text = 'at\t\xb3\n2024-03-01\t"Hello\n2024-03-02\t24"\n';
  writeFileSync(folder.file("notes.tsv"), Buffer.from(text, "latin1"));
  const refusal = await folder.start("init --file notes.tsv").ended;
  expect(refusal.stderr).toMatch(/lines 2 to 3.*--quotes text/s);
  const ingest = "ingest notes notes.tsv --quotes text --encoding windows-1250";
  expect(await folder.text("init --file notes.tsv --quotes text --encoding windows-1250")).toContain(ingest);
  expect(readFileSync(folder.file("continuum.config.ts"), "utf8")).toContain('"ł": t.string()');
  expect(await folder.json(ingest)).toMatchObject({ accepted: 2, rejected: 0 });
});

test("init takes a Parquet file's own types", async () => {
  const folder = folderWith({});
  copyFileSync(new URL("../../../fixtures/ingest/pyarrow.parquet", import.meta.url), folder.file("old.parquet"));
  expect(await definition(folder, "old.parquet")).toContain("total: t.decimal(22, 2).nullable(), serial: t.bigint()");
  expect(await folder.json("ingest old old.parquet --archive")).toMatchObject({ accepted: 2, rejected: 0 });
});
