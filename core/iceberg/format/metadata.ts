import type { StoredFile } from "../../catalog/entries.ts";
import type { Commit, FileStatus, Manifest, TableSnapshot, TableState } from "../state.ts";
import { nameMappingOf } from "./fields.ts";

/** Iceberg numbers partition fields from 1000, so this says that there has been none. */
const noPartitionId = 999;

/** The contents of a table's metadata file, from which readers find everything else. */
export function metadataOf(
  state: TableState,
  location: string,
  now: number,
  locate: (file: StoredFile) => string,
): object {
  const { snapshots, schemas, fields } = state;
  const current = snapshots.at(-1);
  // Some engines can show a table's properties, and not a snapshot's summary.
  const statement = Object.entries(current?.summary ?? {}).filter(([key]) => key.startsWith("continuum."));
  return {
    "format-version": 2,
    "table-uuid": state.uuid,
    location,
    "last-sequence-number": current?.sequence,
    "last-updated-ms": Math.max(now, current?.timeMs ?? now),
    "last-column-id": fields.lastId,
    "current-schema-id": current?.schemaId,
    schemas: schemas.map(({ id, fields }) => ({ type: "struct", "schema-id": id, fields })),
    "default-spec-id": 0,
    "partition-specs": [{ "spec-id": 0, fields: [] }],
    "last-partition-id": noPartitionId,
    "default-sort-order-id": 0,
    "sort-orders": [{ "order-id": 0, fields: [] }],
    properties: {
      "schema.name-mapping.default": JSON.stringify(nameMappingOf(fields.columns)),
      // This keeps Iceberg's own tools from deleting files, which are the archive itself.
      "gc.enabled": "false",
      ...Object.fromEntries(statement),
    },
    "current-snapshot-id": current?.snapshotId,
    refs: { main: { "snapshot-id": current?.snapshotId, type: "branch" } },
    snapshots: snapshots.map((snapshot) => snapshotOf(snapshot, locate)),
    "snapshot-log": snapshots.map(({ snapshotId, timeMs }) => ({ "snapshot-id": snapshotId, "timestamp-ms": timeMs })),
    "metadata-log": [],
  };
}

function snapshotOf(snapshot: TableSnapshot, locate: (file: StoredFile) => string): object {
  return {
    "snapshot-id": snapshot.snapshotId,
    "parent-snapshot-id": snapshot.parentId,
    "sequence-number": snapshot.sequence,
    "timestamp-ms": snapshot.timeMs,
    "manifest-list": locate(snapshot.manifestList),
    "schema-id": snapshot.schemaId,
    summary: snapshot.summary,
  };
}

/** What Iceberg's own writers put in a snapshot's summary. Planners size their work by the totals. */
export function summaryOf(manifests: readonly Manifest[], commit: Commit, hasRemoved: boolean): Record<string, string> {
  const data = manifests.filter(({ content }) => content === "data");
  const deletes = manifests.filter(({ content }) => content === "deletes");
  const written = data.filter(({ added }) => added.sequence === commit.sequence);
  const sum = (
    some: readonly Manifest[],
    unit: "files" | "rows" | "bytes",
    statuses: readonly FileStatus[] = ["added", "existing"],
  ): string =>
    String(some.flatMap(({ counts }) => statuses.map((status) => counts[status][unit])).reduce((a, b) => a + b, 0));
  return {
    operation: hasRemoved ? "overwrite" : "append",
    "added-data-files": sum(written, "files", ["added"]),
    "added-records": sum(written, "rows", ["added"]),
    "deleted-data-files": sum(written, "files", ["deleted"]),
    "deleted-records": sum(written, "rows", ["deleted"]),
    "total-records": sum(data, "rows"),
    "total-data-files": sum(data, "files"),
    "total-delete-files": sum(deletes, "files"),
    "total-position-deletes": sum(deletes, "rows"),
    "total-equality-deletes": "0",
    "total-files-size": sum(manifests, "bytes"),
  };
}
