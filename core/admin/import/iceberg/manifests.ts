import { z } from "zod";
import { ContinuumError, invalid, messageOf } from "../../../base/errors.ts";
import type { SqlTask } from "../../../storage/tasks/task.ts";
import { type Lake, type Locate, missingFiles, withLocalCopy } from "./locations.ts";
import { checked, type IcebergSnapshot, malformed } from "./metadata.ts";

/** A data file or a delete file that is part of a snapshot. */
export interface ContentFile {
  readonly content: (typeof contents)[number];
  /** As the manifest has it, which is how delete files name it too. */
  readonly path: string;
  /** In capitals. */
  readonly format: string;
  readonly records: number;
  /** The data sequence number, which says which deletes came after which data. */
  readonly sequence: bigint;
  readonly specId: number;
  /** A value for each field of that partition spec, as Avro has it. */
  readonly partition: readonly unknown[];
  /** For a delete file whose deletes are all in one data file, that file's path. */
  readonly referencedPath: string | undefined;
  readonly isEncrypted: boolean;
}

/** How the files of one table are read. */
export interface TableReading {
  readonly task: SqlTask;
  readonly lake: Lake;
  readonly locate: Locate;
}

const contents = ["data", "position deletes", "equality deletes"] as const;
const deletedStatus = 2;

/** Version 1 has no sequence numbers, and may have no counts. */
const manifestShape = z.object({
  manifest_path: z.string(),
  partition_spec_id: z.int().optional(),
  sequence_number: z.bigint().nullish(),
  added_files_count: z.int().nullish(),
  existing_files_count: z.int().nullish(),
  key_metadata: z.unknown().optional(),
});
type Manifest = z.infer<typeof manifestShape>;

const entryShape = z.object({
  status: z.literal([0, 1, deletedStatus]),
  sequence_number: z.bigint().nullish(),
  data_file: z.object({
    content: z.literal([0, 1, 2]).default(0),
    file_path: z.string(),
    file_format: z.string(),
    partition: z.custom<object>((value) => typeof value === "object" && value !== null),
    record_count: z.bigint(),
    referenced_data_file: z.string().nullish(),
    key_metadata: z.unknown().optional(),
  }),
});

export function encrypted(what: string): ContinuumError {
  return invalid(
    `It uses Iceberg's encryption, for ${what}.`,
    "Export its current rows as plain Parquet, with an engine that has the keys.",
  );
}

/** A position means nothing in a file that is not the one that the manifest describes. */
export function checkCount({ records }: ContentFile, found: number): void {
  if (found === records) return;
  throw invalid(`It has ${found} records, and its manifest says ${records}.`, "Restore the file that the table had.");
}

/** The live files of a snapshot, with those of the oldest manifest first. */
export async function filesOf(reading: TableReading, snapshot: IcebergSnapshot): Promise<ContentFile[]> {
  const manifests: Manifest[] = (snapshot.manifests ?? []).map((path) => ({ manifest_path: path }));
  const list = snapshot["manifest-list"];
  if (list) await readEach(reading, list, manifestShape, (manifest) => manifests.push(manifest));
  const files: ContentFile[][] = [];
  for (const manifest of manifests.reverse()) files.push(await filesIn(reading, manifest));
  return files.flat();
}

async function filesIn(reading: TableReading, manifest: Manifest): Promise<ContentFile[]> {
  const { manifest_path: path, added_files_count: added, existing_files_count: existing } = manifest;
  if (manifest.key_metadata) throw encrypted(path);
  const files: ContentFile[] = [];
  await readEach(reading, path, entryShape, ({ status, sequence_number, data_file: file }, properties) => {
    if (status === deletedStatus) return;
    files.push({
      content: contents[file.content],
      path: file.file_path,
      format: file.file_format.toUpperCase(),
      records: Number(file.record_count),
      // A new entry inherits the number, since its manifest is written before the commit is given one.
      sequence: sequence_number ?? manifest.sequence_number ?? 0n,
      specId: manifest.partition_spec_id ?? Number(properties["partition-spec-id"]?.toString() ?? 0),
      partition: Object.values(file.partition),
      referencedPath: file.referenced_data_file ?? undefined,
      isEncrypted: Boolean(file.key_metadata),
    });
  });
  const promised = (added ?? 0) + (existing ?? 0);
  if (files.length < promised) throw malformed(reading.locate(path), `it has ${files.length} of its ${promised} files`);
  return files;
}

async function readEach<T>(
  { task, lake, locate }: TableReading,
  path: string,
  shape: z.ZodType<T>,
  take: (record: T, properties: Readonly<Record<string, Buffer>>) => void,
): Promise<void> {
  const { readAvroFile } = await import("./avro-file.ts");
  const location = locate(path);
  if (!(await lake.hasFile(location))) throw missingFiles([location]);
  await withLocalCopy(task, lake, location, (local) =>
    readAvroFile(local, (record, properties) => take(checked(shape, record, location), properties)).catch(
      (error: unknown) => {
        const isExplained = error instanceof ContinuumError || (error as NodeJS.ErrnoException).syscall !== undefined;
        throw isExplained ? error : malformed(location, messageOf(error));
      },
    ),
  );
}
