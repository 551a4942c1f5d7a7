import { createWriteStream } from "node:fs";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Schema as AvroSchema } from "avsc";
import type { StoredFile } from "../../catalog/entries.ts";
import type { Commit, DataFile, FileStatus, ListedFile, Manifest } from "../state.ts";
import { deleteFieldIds, manifestEntrySchema, manifestFileSchema } from "./avro-schemas.ts";
import { encodeBound } from "./bounds.ts";
import { type Fields, primitiveColumns, schemaFieldsOf } from "./fields.ts";

/** What every manifest of a new snapshot is written with. */
export interface ManifestContext {
  readonly commit: Commit;
  readonly fields: Fields;
  readonly schemaId: number;
  locate(file: StoredFile): string;
}

const contentCodes = { data: 0, deletes: 1 };
const statusCodes = { existing: 0, added: 1, deleted: 2 };

/** A file as a manifest lists it. */
export interface ManifestEntry extends ListedFile {
  readonly status: FileStatus;
  /** Further fields of Iceberg's `data_file`. */
  readonly details?: object;
}

/** The entries of data files, and of their files of position deletes. */
export function entriesOf(
  context: ManifestContext,
  files: readonly DataFile[],
): Record<Manifest["content"], ManifestEntry[]> {
  const entryOf = (listed: ListedFile, details: object): ManifestEntry => {
    const status = listed.added.sequence === context.commit.sequence ? "added" : "existing";
    return { ...listed, status, details };
  };
  return {
    data: files.map((data) => entryOf(data, metricsOf(data, context.fields))),
    deletes: files.flatMap(({ file, deletes }) => (deletes ? entryOf(deletes, onlyFor(context.locate(file))) : [])),
  };
}

export function writeManifest(
  path: string,
  context: ManifestContext,
  content: Manifest["content"],
  listed: readonly ManifestEntry[],
): Promise<void> {
  const entries = listed.map(({ file, rows, added, status, details }) => ({
    status: statusCodes[status],
    snapshot_id: (status === "deleted" ? context.commit : added).snapshotId,
    sequence_number: added.sequence,
    file_sequence_number: added.sequence,
    data_file: {
      content: contentCodes[content],
      file_path: context.locate(file),
      file_format: "PARQUET",
      partition: {},
      record_count: rows,
      file_size_in_bytes: file.bytes,
      ...details,
    },
  }));
  const schema = { type: "struct", "schema-id": context.schemaId, fields: schemaFieldsOf(context.fields) };
  return writeAvro(path, manifestEntrySchema, entries, {
    schema: JSON.stringify(schema),
    "schema-id": context.schemaId,
    "partition-spec": "[]",
    "partition-spec-id": 0,
    content,
  });
}

function metricsOf({ rows, columns }: DataFile, fields: Fields): object {
  const known = primitiveColumns(fields).flatMap(({ id, type }) => {
    const statistics = columns[id];
    return statistics ? { id, type, ...statistics } : [];
  });
  const pairs = (pick: (column: (typeof known)[number]) => unknown): object[] =>
    known.map((column) => ({ key: column.id, value: pick(column) })).filter(({ value }) => value !== undefined);
  return {
    column_sizes: pairs(({ bytes }) => bytes),
    value_counts: pairs(() => rows),
    null_value_counts: pairs(({ nulls }) => nulls),
    lower_bounds: pairs(({ type, bounds }) => bounds && encodeBound(type, bounds.least, "least")),
    upper_bounds: pairs(({ type, bounds }) => bounds && encodeBound(type, bounds.greatest, "greatest")),
  };
}

/** Says that a file of deletes concerns one data file, so that a reader opens it for no other. Older ones go by the bounds. */
function onlyFor(dataPath: string): object {
  const bounds = [{ key: deleteFieldIds.file_path, value: Buffer.from(dataPath) }];
  return { referenced_data_file: dataPath, lower_bounds: bounds, upper_bounds: bounds };
}

/** What the manifest list is to say of a manifest that has just been written with these files. */
export function describeManifest(
  file: StoredFile,
  commit: Commit,
  content: Manifest["content"],
  entries: readonly ManifestEntry[],
): Manifest {
  const count = (wanted: FileStatus): Manifest["counts"][FileStatus] => {
    const some = entries.filter(({ status }) => status === wanted);
    const rows = some.reduce((sum, entry) => sum + entry.rows, 0);
    return { files: some.length, rows, bytes: some.reduce((sum, entry) => sum + entry.file.bytes, 0) };
  };
  return {
    file,
    content,
    added: commit,
    firstSequence: entries.reduce((least, { added }) => Math.min(least, added.sequence), commit.sequence),
    counts: { added: count("added"), existing: count("existing"), deleted: count("deleted") },
  };
}

export function writeManifestList(
  path: string,
  { commit, locate }: ManifestContext,
  manifests: readonly Manifest[],
): Promise<void> {
  const entries = manifests.map((manifest) => ({
    manifest_path: locate(manifest.file),
    manifest_length: manifest.file.bytes,
    partition_spec_id: 0,
    content: contentCodes[manifest.content],
    sequence_number: manifest.added.sequence,
    min_sequence_number: manifest.firstSequence,
    added_snapshot_id: manifest.added.snapshotId,
    added_files_count: manifest.counts.added.files,
    existing_files_count: manifest.counts.existing.files,
    deleted_files_count: manifest.counts.deleted.files,
    added_rows_count: manifest.counts.added.rows,
    existing_rows_count: manifest.counts.existing.rows,
    deleted_rows_count: manifest.counts.deleted.rows,
    partitions: [],
  }));
  return writeAvro(path, manifestFileSchema, entries, {
    "snapshot-id": commit.snapshotId,
    "sequence-number": commit.sequence,
  });
}

async function writeAvro(
  path: string,
  schema: object,
  records: readonly object[],
  header: Readonly<Record<string, string | number>>,
): Promise<void> {
  // Most projects publish no tables, and shouldn't pay for loading this at each start.
  const { default: avsc } = await import("avsc");
  const pairs = Object.entries({ ...header, "format-version": 2 }).map(([key, value]) => [
    key,
    Buffer.from(`${value}`),
  ]);
  // The library's types lack the option `metadata`. An empty table's list has no record, and still needs its header.
  const options = { codec: "deflate", writeHeader: true, metadata: Object.fromEntries(pairs) };
  // Given the schema as JSON, the encoder copies it to the header whole, with the ids that readers need.
  const encoder = new avsc.streams.BlockEncoder(schema as AvroSchema, options);
  await pipeline(Readable.from(records), encoder, createWriteStream(path));
}
