import { formatInstant } from "../../base/time/instant.ts";
import { type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import { type Published, publishedTable, tableIdOf } from "../../iceberg/tables.ts";
import type { Store } from "../../ports/store.ts";

/** An Iceberg table as it was last published. */
export interface IcebergReport {
  /** Its name in the REST catalog, such as `streams.orders`. */
  readonly table: string;
  /** The current metadata file, for an engine that takes one: a path or an `s3://` address. */
  readonly metadataLocation: string;
  readonly snapshotId: string;
  readonly publishedAt: string;
  /** Rows before this time are complete. Null if the first are not. */
  readonly completeTo: string | null;
}

export function icebergReport(snapshot: Snapshot, store: Store, published: Published): IcebergReport | undefined {
  const entry = publishedTable(snapshot, store, tableIdOf(published));
  const current = entry?.snapshots.at(-1);
  if (!entry || !current) return undefined;
  return {
    table: entry.id.replace("/", "."),
    metadataLocation: store.locate(entry.metadata.key),
    snapshotId: String(current.id),
    publishedAt: formatInstant(timeOf(current.stamp)),
    completeTo: entry.completeTo === undefined ? null : formatInstant(entry.completeTo),
  };
}
