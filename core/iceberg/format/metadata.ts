import type { StoredFile } from "../../catalog/entries.ts";
import type { Manifest, TableSnapshot, TableState } from "../state.ts";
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

/** The totals that Iceberg's own writers put in a snapshot's summary. Planners size their work by them. */
export function totalsOf(manifests: readonly Manifest[]): Record<string, string> {
  const total = (content: Manifest["content"], unit: "files" | "rows"): string => {
    const some = manifests.filter((manifest) => manifest.content === content);
    return String(some.reduce((sum, manifest) => sum + manifest.new[unit] + manifest.existing[unit], 0));
  };
  return {
    "total-records": total("data", "rows"),
    "total-data-files": total("data", "files"),
    "total-delete-files": total("deletes", "files"),
    "total-position-deletes": total("deletes", "rows"),
    "total-equality-deletes": "0",
    "total-files-size": String(manifests.reduce((sum, { bytes }) => sum + bytes, 0)),
  };
}
