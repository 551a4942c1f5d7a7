import {
  copyFileSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { t } from "../../../../../app/index.ts";
import { ids, positionDeletes, stored, type TableShape, tableProject } from "./tables.ts";

const data = { name: "data", rows: ids(0, 3) };
const equalityDeletes = { name: "equal", rows: "SELECT 1 AS id", sequence: 2, file: { content: 2 } };
const key_metadata = Buffer.from("key");
const snapshot = (more: object) => ({ snapshots: [{ "snapshot-id": 1, ...more }] });

test("what can't be applied is refused by name, before any input is written", async () => {
  const { load, table, rows, root } = await tableProject();
  const shapes: [RegExp, TableShape][] = [
    [/equality deletes.*table\/equal.*rewrite_data_files/, { files: [data, equalityDeletes] }],
    [/data in the format AVRO/, { files: [{ ...data, file: { file_format: "avro" } }] }],
    [
      /position deletes in the format ORC/,
      { files: [data, positionDeletes("orc", "data", "VALUES (0)", { file: { content: 1, file_format: "ORC" } })] },
    ],
    [/encryption, for .*table\/data/, { files: [{ ...data, file: { key_metadata } }] }],
    [/encryption, for .*0.avro/, { files: [{ ...data, manifest: { key_metadata } }] }],
    [/encryption, for its manifest list/, { files: [], metadata: snapshot({ "manifest-list": "a", "key-id": "k" }) }],
    [/format version 4/, { files: [], metadata: { "format-version": 4, location: null } }],
    [/lacks its current snapshot, 7/, { files: [], metadata: { "current-snapshot-id": 7 } }],
    [/damaged.*location/, { files: [], metadata: { location: 1 } }],
    [/damaged.*has 1 of its 2 files/, { files: [{ ...data, manifest: { added_files_count: 2 } }] }],
    [/gs:\/\/lake\/a, which is neither/, { files: [{ ...data, file: { file_path: "gs://lake/a" } }] }],
  ];
  const refusals: [RegExp, string][] = [
    [/deletion vectors.*puffin/, stored("spark/vectors")],
    [/data in the format ORC/, stored("spark/orc")],
    [/an Iceberg table's metadata in .*deletes.*the table's own folder/, stored("spark")],
  ];
  for (const [message, shape] of shapes) refusals.push([message, await table(shape)]);
  for (const [message, folder] of refusals)
    await expect(load([stored("spark/deletes"), folder])).rejects.toMatchObject({
      kind: "invalid",
      message: expect.stringMatching(message),
    });
  expect(readdirSync(root, { recursive: true }).filter((name) => name.includes("segments"))).toEqual([]);
  expect(await rows()).toEqual([]);
});

test("equality deletes that apply to no data file are ignored", async () => {
  const { load, table } = await tableProject();
  expect(await load(await table({ files: [{ ...data, sequence: 2 }, equalityDeletes] }))).toMatchObject({
    accepted: 3,
  });
  const inPartitions = (p1: bigint) =>
    table({
      partitions: [[1, "long"]],
      files: [
        { name: "data", rows: ids(0, 1), file: { partition: { p1: 0n } } },
        { ...equalityDeletes, file: { content: 2, partition: { p1 } } },
      ],
    });
  expect(await load(await inPartitions(1n))).toMatchObject({ accepted: 1 });
  await expect(load(await inPartitions(0n))).rejects.toThrow(/equality deletes/);
});

test("a table with a missing, cut or replaced file gives no rows at all", async () => {
  const { load, table, rows } = await tableProject();
  const files = [data, { name: "last", rows: ids(3, 5) }, positionDeletes("deletes", "data", "VALUES (0)")];
  const cut = (path: string) => truncateSync(path, statSync(path).size - 20);
  for (const name of ["last", "deletes", "metadata/2.avro", "metadata/list.avro", "metadata/v1.metadata.json"]) {
    const folder = await table({ files });
    cut(join(folder, name));
    await expect(load(folder)).rejects.toThrow(new RegExp(`${name}.*damaged`));
    if (name.endsWith(".json")) continue;
    rmSync(join(folder, name));
    await expect(load(folder)).rejects.toThrow(`${folder}/${name}, which is missing`);
  }
  const replaced = await table({ files });
  copyFileSync(join(replaced, "data"), join(replaced, "last"));
  await expect(load(replaced)).rejects.toThrow(/last was refused. It has 3 records, and its manifest says 2/);
  await expect(load(await table({ files, metadata: { properties: {} } }))).rejects.toThrow(
    /no field ids.*name mapping/,
  );
  const fields = [{ id: 3, name: "tags", type: { type: "list", element: "int" } }];
  const misfit = await table({ fields, files: [{ name: "data", rows: ids(0, 1, "1 AS tags") }] });
  await expect(load(misfit)).rejects.toThrow(/INTEGER in "tags", where the table has a list/);
  expect(await rows()).toEqual([]);
});

test("a table that lacks a required column is refused as a file is", async () => {
  const { load } = await tableProject({ shop: t.string() });
  await expect(load(stored("spark/deletes"))).rejects.toThrow(/no column "shop". It has: "id", "at", "region"/);
});

test("a folder's current metadata file is the hinted or the newest one, and doubt is refused", async () => {
  const { load, copy, write, table } = await tableProject();
  const chosen = async (given: string) => (await load(given, { again: true })).files[0].notes[0];
  const hadoop = join(copy("spark/deletes"), "metadata");
  const hint = (text: string) => writeFileSync(join(hadoop, "version-hint.text"), text);
  hint("5\n");
  expect(await chosen(`${hadoop}/`)).toMatch(/snapshot \d{17,}, from .*v6.metadata.json/);
  hint("v5");
  expect(await chosen(`file://${hadoop}/..`)).toContain("v5.metadata.json");
  hint("9");
  await expect(load(hadoop)).rejects.toThrow(/version-hint.text says "9"/);

  const folder = join(copy("pyiceberg/typed"), "metadata");
  const newest = join(
    folder,
    readdirSync(folder).find((name) => name.startsWith("00004-")),
  );
  const rival = join(folder, "00004-00000000-0.metadata.json");
  copyFileSync(newest, rival);
  await expect(load(folder)).rejects.toThrow(/Both 00004-.* could be.*Give the metadata file/);
  renameSync(rival, join(folder, "backup.metadata.json"));
  await expect(load(folder)).rejects.toThrow(/Both 00004-.* and backup.metadata.json could be/);
  rmSync(join(folder, "backup.metadata.json"));
  copyFileSync(join(hadoop, "v6.metadata.json"), join(folder, "00001-00000000-0.metadata.json"));
  await expect(load(folder)).rejects.toThrow(/more than one table/);
  writeFileSync(join(folder, "metadata.json.gz"), gzipSync(readFileSync(newest)));
  expect(await chosen(join(folder, "metadata.json.gz"))).toContain("metadata.json.gz");

  const records = write("orders.metadata.json", '{"id":1,"at":"2024-03-01T00:00:00Z"}');
  expect((await load(records)).files).toMatchObject([{ accepted: 1, unit: "line" }]);

  const manifests = ["file:/tmp/warehouse/table/metadata/0.avro"];
  const schema = {
    fields: [
      { id: 1, name: "id", type: "long" },
      { id: 2, name: "at", type: "timestamptz" },
    ],
  };
  const early = { "format-version": 1, "table-uuid": null, schemas: null, schema, "partition-specs": null };
  const inline = await table({ files: [data], metadata: { ...early, ...snapshot({ manifests }) } });
  expect(await load(inline)).toMatchObject({ accepted: 3 });
});
