import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import {
  DuckDBDecimalValue,
  DuckDBInstance,
  DuckDBListValue,
  DuckDBStructValue,
  DuckDBTimestampTZValue,
} from "@duckdb/node-api";
import avsc from "avsc";

// A reader of Iceberg tables in a folder, written from the specification, with no code of the engine's. Unlike the real
// engines it starts at once, and it checks every count and bound that a manifest gives against the file.

const database = DuckDBInstance.create(":memory:", { threads: "1" });

export interface PlainTable {
  readonly metadata;
  readonly summary: Record<string, string>;
  readonly rows: Record<string, unknown>[];
  readonly manifests: string[];
  readonly dataFiles: string[];
  readonly deleteFiles: string[];
  /** Every file that the snapshot needs. */
  readonly paths: string[];
}

export async function readPlainly(metadataLocation: string, snapshotId?: string | number): Promise<PlainTable> {
  const metadata = JSON.parse(readFileSync(metadataLocation, "utf8"));
  const wanted = Number(snapshotId ?? metadata["current-snapshot-id"]);
  const snapshot = metadata.snapshots.find((each) => each["snapshot-id"] === wanted);
  assert(snapshot, `the table has snapshot ${wanted}`);
  const { fields } = metadata.schemas.find((each) => each["schema-id"] === snapshot["schema-id"]);
  const mapping = JSON.parse(metadata.properties["schema.name-mapping.default"]);

  const manifests = await readAvro(snapshot["manifest-list"]);
  const entries = [];
  for (const manifest of manifests) entries.push(...(await entriesOf(manifest)));
  const [data, deletes] = [0, 1].map((content) => entries.filter(({ data_file }) => data_file.content === content));
  assert.equal(data.length + deletes.length, entries.length, "there are no equality deletes");

  const rows = [];
  for (const { data_file: file, sequence_number } of data) {
    const stored = (await readParquet(file)).map((row) => project(fields, mapping, row));
    checkStatistics(fields, file, stored);
    const deleted = new Set();
    for (const entry of deletes.filter(({ data_file }) => data_file.referenced_data_file === file.file_path)) {
      assert(entry.sequence_number >= sequence_number, "deletes apply only to files that are no newer");
      for (const { file_path, pos } of await readParquet(entry.data_file))
        if (file_path === file.file_path) deleted.add(pos);
    }
    rows.push(...stored.filter((_, position) => !deleted.has(position)));
  }
  const { summary } = snapshot;
  assert.equal(Number(summary["total-records"]) - Number(summary["total-position-deletes"]), rows.length);
  const found = {
    manifests: manifests.map(({ manifest_path }) => manifest_path),
    dataFiles: data.map(({ data_file }) => data_file.file_path),
    deleteFiles: deletes.map(({ data_file }) => data_file.file_path),
  };
  return { metadata, summary, rows, ...found, paths: [snapshot["manifest-list"], ...Object.values(found).flat()] };
}

async function entriesOf(manifest) {
  assert.equal(statSync(manifest.manifest_path).size, manifest.manifest_length);
  const entries = await readAvro(manifest.manifest_path);
  const counts = [0, 1, 2].map((wanted) => entries.filter(({ status }) => status === wanted).length);
  assert.deepEqual(counts, [manifest.existing_files_count, manifest.added_files_count, manifest.deleted_files_count]);
  assert.equal(Math.min(...entries.map(({ sequence_number }) => sequence_number)), manifest.min_sequence_number);
  return entries.filter(({ status }) => status !== 2);
}

function readAvro(path: string) {
  const decoder = new avsc.streams.BlockDecoder();
  decoder.end(readFileSync(path));
  return new Promise<object[]>((resolve, reject) => {
    const records = [];
    decoder.on("data", (record) => records.push(record));
    decoder.on("end", () => resolve(records)).on("error", reject);
  });
}

async function readParquet({ file_path, file_size_in_bytes, record_count }) {
  assert.equal(statSync(file_path).size, file_size_in_bytes);
  const connection = await (await database).connect();
  const result = await connection
    .runAndReadAll("FROM read_parquet($1)", [file_path])
    .finally(() => connection.closeSync());
  assert.equal(result.currentRowCount, record_count);
  return result.getRowObjects().map((row) => spell(new DuckDBStructValue(row)));
}

/** As `test/iceberg/readers.ts` spells values. */
function spell(value) {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (value instanceof DuckDBTimestampTZValue) return new Date(Number(value.micros / 1000n)).toISOString();
  if (value instanceof DuckDBDecimalValue) return value.toString().replace(/^(-?)\./, "$10.");
  if (value instanceof DuckDBListValue) return value.items.map(spell);
  if (!(value instanceof DuckDBStructValue)) return value;
  return Object.fromEntries(Object.entries(value.entries).map(([name, field]) => [name, spell(field)]));
}

function project(fields, mapping, stored) {
  const convert = (type, mapped, value) => {
    if (value === null || value === undefined) return null;
    if (type.type === "struct") return project(type.fields, mapped.fields, value);
    return type.type === "list" ? value.map((item) => convert(type.element, mapped.fields[0], item)) : value;
  };
  return Object.fromEntries(
    fields.map(({ id, name, type }) => {
      const mapped = mapping.find((each) => each["field-id"] === id);
      return [name, convert(type, mapped, stored[mapped.names[0]])];
    }),
  );
}

function checkStatistics(fields, file, rows): void {
  for (const { id, name, type } of fields) {
    const given = (kind: string) => file[kind].find(({ key }) => key === id)?.value;
    const values = rows.map((row) => row[name]).filter((value) => value !== null);
    const nulls = given("null_value_counts");
    if (nulls !== undefined) assert.equal(nulls, rows.length - values.length, `nulls of ${name}`);
    const [lower, upper] = [given("lower_bounds"), given("upper_bounds")];
    // Only long text may go without bounds.
    if (typeof type === "string" && type !== "string" && values.length > 0)
      assert(lower && upper, `${name} has bounds`);
    if (!lower) continue;
    const sorted = values.map((value) => comparable(type, value)).sort((a, b) => (a < b ? -1 : 1));
    assert.deepEqual([decode(type, lower), decode(type, upper)], [sorted[0], sorted.at(-1)], `bounds of ${name}`);
  }
}

function comparable(type: string, value) {
  if (type === "string") return Buffer.from(value).toString("hex");
  if (type === "timestamptz") return BigInt(Date.parse(value)) * 1000n;
  if (type === "double" || type === "boolean") return Number(value) + 0;
  return BigInt(String(value).replace(".", ""));
}

function decode(type: string, bytes: Buffer) {
  if (type === "string") return bytes.toString("hex");
  if (type === "boolean") return bytes[0];
  if (type === "double") return bytes.readDoubleLE() + 0;
  if (type.startsWith("decimal")) return BigInt.asIntN(8 * bytes.length, BigInt(`0x${bytes.toString("hex")}`));
  return bytes.readBigInt64LE();
}
