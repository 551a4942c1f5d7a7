import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { t } from "../../../../../app/index.ts";
import { parquet } from "../../../../../core/sql/text.ts";
import { byId, columnsOf, ids, numbers, positionDeletes, stored, storedRows, tableProject } from "./tables.ts";

test.each(Object.entries(columnsOf))("a copy of %s gives the rows that its engine reads", async (name, columns) => {
  const { load, plainRows } = await tableProject(columns);
  expect(await load(stored(name))).toMatchObject({ into: "archive", accepted: storedRows[name].length, rejected: 0 });
  expect(await plainRows()).toEqual(byId(storedRows[name]));
});

test("a version 3 table goes to the log too, with its variants as JSON", async () => {
  const { load, plainRows } = await tableProject({ extra: t.json() });
  await load(stored("spark/version3"), { archive: false });
  expect((await plainRows()).map(({ extra }) => extra)).toEqual([{ a: [1, "b"] }, null]);
});

test("position deletes reach the data of their own commit and earlier ones, and a deleted entry is ignored", async () => {
  const { load, table, plainRows } = await tableProject();
  const files = [
    { name: "old", rows: ids(0, 4) },
    { name: "same", rows: ids(4, 6), sequence: 2 },
    { name: "newer", rows: ids(6, 8), sequence: 3 },
    { name: "kept-older", rows: ids(8, 10), sequence: 3, entry: { status: 0, sequence_number: 1n } },
    { name: "emptied", rows: ids(10, 11) },
    { name: "removed", rows: ids(11, 13), entry: { status: 2 } },
    ...["old", "same", "newer", "kept-older", "emptied", "absent"].map((name) =>
      positionDeletes(`${name}-deletes`, name, "VALUES (0)"),
    ),
    positionDeletes("repeated", "old", "VALUES (0), (3), (3), (99)"),
    positionDeletes("undone", "old", "VALUES (1)", { entry: { status: 2 } }),
  ];
  const report = await load(await table({ files }));
  expect(report.files[0].notes).toContain("Position deletes removed 5 of the 11 rows in its data files.");
  expect((await plainRows()).map(({ id }) => id)).toEqual([1, 2, 5, 6, 7, 9]);
});

test("rows keep their order across deletes, row groups, files and segments", async () => {
  const { load, table, root } = await tableProject({}, { archive: { segmentSize: "128KiB" } });
  const isDeleted = (id: number) => id % 7 === 0 || (id >= 4000 && id < 8300) || id >= 12_280;
  const deleted = "FROM range(12288) WHERE range % 7 = 0 OR range BETWEEN 4000 AND 8299 OR range >= 12280";
  const small = Array.from({ length: 34 }, (_, at) => ({ name: `small${at}`, rows: ids(20_000 + at, 20_001 + at) }));
  const large = { name: "large", rows: ids(0, 12_288), options: ", ROW_GROUP_SIZE 2048" };
  const shares: number[] = [];
  const folder = await table({ files: [large, ...small, positionDeletes("deletes", "large", deleted)] });
  await load(folder, { onProgress: ({ done }) => shares.push(done) });
  const expected = [...Array(12_288).keys()].filter((id) => !isDeleted(id)).concat(small.map((_, at) => 20_000 + at));
  const paths = readdirSync(root, { recursive: true }).filter((path) => /segments.*\.parquet$/.test(path));
  const segments = parquet(paths.map((path) => `${root}/${path}`));
  expect(await numbers(`SELECT _offset, id FROM ${segments} ORDER BY ALL`)).toEqual([...expected.entries()]);
  // There is a report for each segment, and the small files share theirs.
  expect(shares.length).toBeGreaterThan(2);
  expect(shares.length).toBeLessThan(small.length);
  expect(shares.at(-1)).toBe(100);
});

test("a reject costs only its row, even if that is all of a data file, and the report says where it is", async () => {
  const { load, table, plainRows } = await tableProject({ shopName: t.string() });
  const fields = [{ id: 3, name: "Shop Name", type: "string" }];
  const files = [
    { name: "before", rows: ids(0, 1) },
    { name: "json", rows: ids(1, 2, `'"a"'::JSON AS "Shop Name"`) },
    { name: "first", rows: ids(2, 3, `'b' AS "Shop Name"`) },
    { name: "second", rows: ids(3, 6, `if(range = 5, NULL, 'c') AS "Shop Name"`) },
    positionDeletes("deletes", "second", "VALUES (0)"),
  ];
  const folder = await table({ fields, files });
  expect((await load(folder)).files).toMatchObject([
    {
      file: folder,
      accepted: 3,
      rejects: [
        { file: `${folder}/before`, at: 1, reason: expect.stringContaining("shopName") },
        { file: `${folder}/second`, at: 3 },
      ],
    },
  ]);
  expect((await plainRows()).map(({ shopName }) => shopName)).toEqual(["a", "b", "c"]);
  await expect(load(await table({ fields, files: files.slice(0, 1) }))).rejects.toThrow(
    /Every record in it would be rejected. On record 1 of .*before/,
  );
});

test("a field that a file lacks has its partition's value, or else its default", async () => {
  const fixed = (name: string, size: number) => ({ type: "fixed", name, size });
  const long = (logicalType: string) => ({ type: "long", logicalType });
  const partitioned = [
    ["decimal(9, 2)", fixed("decimal", 2), Buffer.from([0xff, 0x85]), "-1.23"],
    ["uuid", fixed("uuid", 16), Buffer.alloc(16, 1), "01010101-0101-0101-0101-010101010101"],
    ["timestamptz", long("timestamp-micros"), 1_500_001n, "1970-01-01T00:00:01.500001Z"],
    ["timestamp_ns", long("timestamp-nanos"), 1n, "1970-01-01T00:00:00.000000001"],
    ["timestamp", "int", 1, "1970-01-02T00:00:00"],
    ["time", long("time-micros"), 60_000_000n, "00:01:00"],
    ["boolean", "boolean", true, true],
    ["string", "string", "it's", "it's"],
  ] as const;
  const point = { type: "struct", fields: [{ id: 99, name: "x", type: "int", "initial-default": 4 }] };
  const defaults = [
    ["date", "2024-03-01", "2024-03-01"],
    ["timestamptz_ns", "2024-03-01T01:00:00.999999999+01:00", "2024-03-01T00:00:00.999999Z"],
    ["fixed[2]", "ff01", "/wE="],
    [{ type: "list", element: "int" }, [1, 2], [1, 2]],
    [{ type: "map", key: "string", value: "double" }, { keys: ["k"], values: [1.5] }, { k: 1.5 }],
    [point, {}, { x: 4 }],
    ["unknown", null, null],
  ] as const;
  const fields = [
    ...partitioned.map(([type]) => ({ type })),
    ...defaults.map(([type, value]) => ({ type, "initial-default": value })),
  ].map((field, at) => ({ ...field, id: 3 + at, name: `c${at}` }));
  const { load, table, plainRows } = await tableProject(Object.fromEntries(fields.map(({ name }) => [name, t.json()])));
  const partition = Object.fromEntries(partitioned.map(([, , value], at) => [`p${3 + at}`, value]));
  const partitions = partitioned.map(([, avro], at) => [3 + at, avro] as const);
  await load(await table({ fields, partitions, files: [{ name: "data", rows: ids(0, 1), file: { partition } }] }));
  const [row] = await plainRows();
  expect(fields.map(({ name }) => row[name])).toEqual([...partitioned, ...defaults].map((it) => it.at(-1)));
});

test("a name mapping reaches the fields in lists and maps, by their old names too", async () => {
  const { load, table, plainRows } = await tableProject({ items: t.json(), stock: t.json() });
  const struct = (id: number) => ({ type: "struct", fields: [{ id, name: "new", type: "long" }] });
  const fields = [
    { id: 3, name: "items", type: { type: "list", element: { type: "list", element: struct(5) } } },
    { id: 4, name: "stock", type: { type: "map", key: "string", value: struct(6) } },
  ];
  const named = (name: string, id?: number, ...fields: object[]) => ({ names: ["x", name], "field-id": id, fields });
  const mapping = [
    named("id", 1),
    named("at", 2),
    named("items", 3, named("element", 7, named("element", 8, named("old", 5), named("new")))),
    named("stock", 4, named("key", 9), named("value", 10, named("old", 6))),
  ];
  const rows = ids(0, 1, "[[{new: 0, old: 1}]] AS items, MAP {'k': {old: 2}} AS stock");
  const metadata = { properties: { "schema.name-mapping.default": JSON.stringify(mapping) } };
  await load(await table({ fields, metadata, files: [{ name: "data", rows }] }));
  expect(await plainRows()).toMatchObject([{ items: [[{ new: 1 }]], stock: { k: { new: 2 } } }]);
});

test("text that is stored as bytes or as JSON, and times with no zone, are read as a Parquet file's are", async () => {
  const columns = { word: t.string(), extra: t.json(), local: t.timestamp({ zone: "Europe/Berlin" }) };
  const { load, table, plainRows } = await tableProject(columns);
  const types = { word: "string", extra: "string", local: "timestamp", file_row_number: "int", shape: "geometry" };
  const fields = Object.entries(types).map(([name, type], at) => ({ id: 3 + at, name, type }));
  const more = `encode('é') AS word, '{"a":1}'::JSON AS extra, TIMESTAMP '2024-03-01 12:00' AS local, 7 AS file_row_number`;
  const files = [{ name: "data", rows: ids(0, 2, more) }, positionDeletes("deletes", "data", "VALUES (0)")];
  const folder = await table({ fields, files });
  expect((await load(folder)).files[0].notes.join()).toMatch(/"shape" was left out.*geometry/);
  expect(await plainRows()).toMatchObject([{ id: 1, word: "é", extra: { a: 1 }, local: "2024-03-01T11:00:00.000Z" }]);
  const declaring = await tableProject({ shape: t.json() });
  await expect(declaring.load(folder)).rejects.toThrow(/"shape" can't be read: Iceberg's type geometry/);
});

test("a table is noticed when it is given again, also as a copy or at another snapshot", async () => {
  const { load, copy, table } = await tableProject();
  const folder = stored("spark/deletes");
  await expect(load([folder, copy("spark/deletes")])).rejects.toThrow(/given before it/);
  expect(await load(`${folder}/metadata/v5.metadata.json`)).toMatchObject({ accepted: 8 });
  await expect(load(folder)).rejects.toThrow(/a table that "orders" already has, at this snapshot or another.*--again/);
  expect(await load(folder, { again: true })).toMatchObject({ accepted: 7 });
  const empty = await table({ files: [], metadata: { "current-snapshot-id": -1, snapshots: [] } });
  for (const name of [empty, empty]) expect((await load(name)).files[0].notes).toEqual(["It has no records."]);
});
