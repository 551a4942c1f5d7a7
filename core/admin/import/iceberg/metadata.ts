import { readFile } from "node:fs/promises";
import { z } from "zod";
import { type ContinuumError, invalid, messageOf } from "../../../base/errors.ts";
import { readBytes } from "../../../base/read-bytes.ts";
import { parseJsonExactly } from "../../../base/schema/values.ts";
import type { SqlTask } from "../../../storage/tasks/task.ts";
import { headBytes } from "../read-file.ts";
import { unpack } from "../unpack.ts";
import { type Lake, withLocalCopy } from "./locations.ts";
import { type Field, fieldsShape, firstIssue, type NameMapping, nameMappingShape } from "./schema.ts";

/** What a metadata file says of a table's current state, whatever its format version. */
export interface TableMetadata {
  /** The same for every snapshot and every copy of the table. */
  readonly identity: string;
  readonly location: string;
  readonly updatedAt: number;
  readonly fields: readonly Field[];
  /** The fields of each partition spec, by its id. */
  readonly specs: ReadonlyMap<number, z.infer<typeof specShape>>;
  readonly nameMapping: NameMapping | undefined;
  /** A table that has never been written to has none. */
  readonly snapshot: IcebergSnapshot | undefined;
}

export type IcebergSnapshot = z.infer<typeof snapshotShape>;

const formatVersionMax = 3;

/** `parseJsonExactly` gives text for an id past 2^53. */
const snapshotId = z.union([z.int(), z.string()]).transform(String);
const schemaShape = z.object({ "schema-id": z.int().nullish(), fields: fieldsShape });
const specShape = z.array(z.object({ "source-id": z.int().nullish(), transform: z.string() }));
const snapshotShape = z
  .object({
    "snapshot-id": snapshotId,
    "manifest-list": z.string().nullish(),
    /** Version 1 may list the manifests here. */
    manifests: z.array(z.string()).nullish(),
    "key-id": z.string().nullish(),
  })
  .refine((snapshot) => snapshot["manifest-list"] ?? snapshot.manifests, "it has no manifest list");

/** Version 1 may have only `schema` and `partition-spec`, and no `table-uuid`. */
const metadataShape = z.object({
  "format-version": z.int().min(1),
  "table-uuid": z.string().nullish(),
  location: z.string(),
  "last-updated-ms": z.number().nullish(),
  schema: schemaShape.nullish(),
  schemas: z.array(schemaShape).nullish(),
  "current-schema-id": z.int().nullish(),
  "partition-spec": specShape.nullish(),
  "partition-specs": z.array(z.object({ "spec-id": z.int(), fields: specShape })).nullish(),
  properties: z.object({ "schema.name-mapping.default": z.string().optional() }).nullish(),
  "current-snapshot-id": snapshotId.nullish(),
  snapshots: z.array(snapshotShape).nullish(),
});

/** Tells a table's metadata from a file of records that only has such a name. */
export function isMetadata(task: SqlTask, lake: Lake, location: string): Promise<boolean> {
  return withLocalCopy(task, lake, location, async (local) => {
    const head = await readBytes((await unpack(task, local)).path, headBytes);
    return /"(format-version|table-uuid|last-column-id|current-schema-id)"\s*:/.test(head.toString());
  });
}

export function readMetadata(task: SqlTask, lake: Lake, location: string): Promise<TableMetadata> {
  return withLocalCopy(task, lake, location, async (local) =>
    parseMetadata(await readFile((await unpack(task, local)).path, "utf8"), location),
  );
}

function parseMetadata(text: string, file: string): TableMetadata {
  const json = parseJson(text, file);
  // A newer version may have another shape, so this comes first.
  const version = metadataShape.pick({ "format-version": true }).safeParse(json).data?.["format-version"] ?? 0;
  if (version > formatVersionMax) {
    throw invalid(
      `It has Iceberg format version ${version}, and only versions up to ${formatVersionMax} can be read.`,
      "Export its current rows as plain Parquet.",
    );
  }
  const table = checked(metadataShape, json, file);
  const schema = table.schemas?.find((it) => it["schema-id"] === table["current-schema-id"]) ?? table.schema;
  if (!schema) throw malformed(file, "it lacks its current schema");
  const currentId = table["current-snapshot-id"] ?? "-1";
  const snapshot = table.snapshots?.find((it) => it["snapshot-id"] === currentId);
  if (!snapshot && currentId !== "-1") throw malformed(file, `it lacks its current snapshot, ${currentId}`);
  const specs = table["partition-specs"] ?? [{ "spec-id": 0, fields: table["partition-spec"] ?? [] }];
  const mapping = table.properties?.["schema.name-mapping.default"];
  return {
    identity: table["table-uuid"] ?? table.location,
    location: table.location,
    updatedAt: table["last-updated-ms"] ?? 0,
    fields: schema.fields,
    specs: new Map(specs.map((spec) => [spec["spec-id"], spec.fields])),
    nameMapping: mapping === undefined ? undefined : checked(nameMappingShape, parseJson(mapping, file), file),
    snapshot,
  };
}

function parseJson(text: string, file: string): unknown {
  try {
    return parseJsonExactly(text);
  } catch (error) {
    throw malformed(file, messageOf(error));
  }
}

/** The value, if it has the shape that the specification gives to that part of `file`. */
export function checked<T>(shape: z.ZodType<T>, value: unknown, file: string): T {
  const result = shape.safeParse(value);
  if (result.success) return result.data;
  throw malformed(file, firstIssue(result.error));
}

export function malformed(file: string, detail: string): ContinuumError {
  return invalid(
    `${file} is damaged, or is not part of an Iceberg table (${detail}).`,
    "Copy the table again, or give an earlier metadata file.",
  );
}
