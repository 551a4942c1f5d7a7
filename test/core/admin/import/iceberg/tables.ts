import { randomUUID } from "node:crypto";
import { cpSync, createWriteStream, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { DuckDBConnection } from "@duckdb/node-api";
import avsc from "avsc";
import { type Config, stream, t } from "../../../../../app/index.ts";
import { avroType } from "../../../../../core/admin/import/iceberg/avro-file.ts";
import { project } from "../project.ts";

const fixtures = new URL("../../../../fixtures/iceberg/", import.meta.url);
export const stored = (table: string): string => fileURLToPath(new URL(`warehouse/${table}`, fixtures));
/** What each table's own engine reads from it. */
export const storedRows = JSON.parse(readFileSync(new URL("rows.json", fixtures), "utf8"));

const text = t.string().nullable();
const int = t.int().nullable();

/** The columns of each of those tables, beside `id` and `at`. */
export const columnsOf = {
  "spark/deletes": { region: t.string(), price: t.float() },
  "spark/evolved": {
    a: text,
    b: text,
    again: text,
    ratio: t.float().nullable(),
    price: t.decimal(20, 2).nullable(),
    who: t.struct({ age: int, called: text, again: int }).nullable(),
    items: t.list(t.struct({ code: text, count: int }).nullable()).nullable(),
    stock: t.json(),
  },
  "spark/migrated": { who: t.struct({ called: text }).nullable(), région: text, day: text, batch: t.bigint() },
  "pyiceberg/typed": {
    local: t.timestamp(),
    day: text,
    clock: text,
    big: t.bigint(),
    price: t.decimal(30, 2),
    uuid: text,
    bytes: text,
    tags: t.list(text),
    "shop name": text,
    note: text,
  },
};

export const byId = (rows) => rows.toSorted((a, b) => a.id - b.id);

/** A project whose stream has `id`, `at` and some more columns. */
export async function tableProject(columns = {}, options = {}, config: Config = {}) {
  const orders = stream("orders", { columns: { id: t.int(), at: t.timestamp(), ...columns }, time: "at", ...options });
  const opened = await project({ streams: [orders], ...config });
  const spelled = (_key: string, value: unknown) =>
    typeof value !== "bigint" ? value : Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  return {
    ...opened,
    load: (table: string | string[], more = {}) => opened.continuum.ingest("orders", table, { archive: true, ...more }),
    /** Spelled as the engines in `test/iceberg/readers.ts` spell them. */
    plainRows: async () => byId(JSON.parse(JSON.stringify(await opened.rows(), spelled))),
    copy(table: string): string {
      const folder = join(opened.root, randomUUID());
      cpSync(stored(table), folder, { recursive: true });
      return folder;
    },
    table: (shape: TableShape) => writeTable(join(opened.root, randomUUID()), shape),
  };
}

export interface FileShape {
  /** Its path within the table's folder. */
  readonly name: string;
  /** A query for its rows, in which `$data/` stands for the folder as the table's metadata has it. */
  readonly rows: string;
  /** More options for DuckDB's COPY. */
  readonly options?: string;
  /** Its manifest's sequence number, which it inherits unless `entry` has one. */
  readonly sequence?: number;
  readonly manifest?: object;
  readonly entry?: object;
  readonly file?: object;
}

export interface TableShape {
  readonly files: readonly FileShape[];
  /** Those after `id` and `at`, whose ids are 1 and 2. Every field is in the name mapping. */
  readonly fields?: readonly { id: number; name: string; type: unknown }[];
  /** Identity partitions: the id of each one's field, and its Avro type. */
  readonly partitions?: readonly (readonly [id: number, type: unknown])[];
  readonly metadata?: object;
}

export const ids = (from: number, to: number, more = ""): string =>
  `SELECT range AS id, TIMESTAMPTZ '2024-03-01 00:00:00Z' + to_milliseconds(range) AS "at", ${more} FROM range(${from}, ${to})`;

export function positionDeletes(name: string, from: string, positions: string, more = {}): FileShape {
  const rows = `SELECT '$data/${from}' AS file_path, pos::BIGINT AS pos FROM (${positions}) positions(pos)`;
  return { name, rows, sequence: 2, file: { content: 1 }, ...more };
}

export async function numbers(query: string): Promise<number[][]> {
  const sql = await DuckDBConnection.create();
  const result = await sql.runAndReadAll(query).finally(() => sql.closeSync());
  return result.getRows().map((row) => row.map(Number));
}

const record = (name: string, fields: object) => ({
  type: "record",
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
});

async function writeAvro(path: string, schema: object, records: object[]): Promise<void> {
  const encoder = new avsc.streams.BlockEncoder(avroType(schema));
  await pipeline(Readable.from(records), encoder, createWriteStream(path));
}

/**
 * Writes a version 2 table whose files have no field ids, for what no engine can be made to write. Each file has a
 * manifest of its own.
 */
export async function writeTable(folder: string, { files, fields = [], partitions = [], metadata }: TableShape) {
  const location = "file:///tmp/warehouse/table";
  const bytes = ["null", "bytes"];
  const partition = record("partition", Object.fromEntries(partitions.map(([id, type]) => [`p${id}`, type])));
  const fileFields = { content: "int", file_path: "string", file_format: "string", record_count: "long" };
  const data_file = record("file", { ...fileFields, partition, key_metadata: bytes });
  const entrySchema = record("entry", { status: "int", sequence_number: ["null", "long"], data_file });
  const listFields = { manifest_path: "string", partition_spec_id: "int", sequence_number: "long" };
  const listSchema = record("manifest", { ...listFields, added_files_count: "int", key_metadata: bytes });

  mkdirSync(join(folder, "metadata"), { recursive: true });
  const sql = await DuckDBConnection.create();
  const manifests: object[] = [];
  for (const [at, { name, rows, options = "", sequence = 1, manifest, entry, file }] of files.entries()) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const copy = `COPY (${rows.replaceAll("$data", location)}) TO '${join(folder, name)}' (FORMAT parquet ${options})`;
    const [[record_count]] = (await sql.runAndReadAll(copy)).getRows();
    const usual = { content: 0, file_path: `${location}/${name}`, file_format: "PARQUET", key_metadata: null };
    const data_file = { ...usual, partition: {}, record_count, ...file };
    const entries = [{ status: 1, sequence_number: null, data_file, ...entry }];
    await writeAvro(join(folder, `metadata/${at}.avro`), entrySchema, entries);
    manifests.unshift({
      manifest_path: `${location}/metadata/${at}.avro`,
      partition_spec_id: 0,
      sequence_number: BigInt(sequence),
      added_files_count: 0,
      key_metadata: null,
      ...manifest,
    });
  }
  sql.closeSync();
  await writeAvro(join(folder, "metadata/list.avro"), listSchema, manifests);

  const all = [{ id: 1, name: "id", type: "long" }, { id: 2, name: "at", type: "timestamptz" }, ...fields];
  const mapping = all.map(({ id, name }) => ({ "field-id": id, names: [name] }));
  const table = {
    "format-version": 2,
    "table-uuid": randomUUID(),
    location,
    schemas: [{ "schema-id": 0, fields: all }],
    "current-schema-id": 0,
    "partition-specs": [
      { "spec-id": 0, fields: partitions.map(([id]) => ({ "source-id": id, transform: "identity" })) },
    ],
    properties: { "schema.name-mapping.default": JSON.stringify(mapping) },
    "current-snapshot-id": 1,
    snapshots: [{ "snapshot-id": 1, "manifest-list": `${location}/metadata/list.avro` }],
  };
  writeFileSync(join(folder, "metadata/v1.metadata.json"), JSON.stringify({ ...table, ...metadata }));
  return folder;
}
