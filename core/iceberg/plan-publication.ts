import { fingerprint } from "../base/fingerprint.ts";
import { limits } from "../base/limits.ts";
import type { IcebergTableEntry, PublishedSnapshot } from "../catalog/iceberg-tables.ts";
import { timeOf } from "../catalog/snapshot.ts";
import { type Completeness, completenessOf } from "./completeness.ts";
import type { TableSource } from "./sources/source.ts";

export interface PublicationPlan {
  readonly source: TableSource;
  readonly completeness: Completeness;
  readonly input: string;
  /** False if it only expires old snapshots. */
  readonly addsSnapshot: boolean;
  readonly keptSnapshots: readonly PublishedSnapshot[];
  readonly purge: boolean;
}

export interface PublicationRequest {
  readonly keepMs: number;
  /** Leaves nothing of earlier rows: no older snapshot, and no deleted row in a file. An erasure asks for it. */
  readonly purge: boolean;
}

/** What a table needs, if anything. It reads nothing but the catalog. */
export function planPublication(
  entry: IcebergTableEntry | undefined,
  source: TableSource,
  { keepMs, purge }: PublicationRequest,
  now: number,
): PublicationPlan | undefined {
  const completeness = completenessOf(source);
  const input = fingerprint(JSON.stringify([source.progress, source.columns, completeness.summary]));
  const addsSnapshot = purge || input !== entry?.input;
  const snapshots = entry?.snapshots ?? [];
  const replacedAt = (index: number): number => {
    const next = snapshots[index + 1];
    return next ? timeOf(next.stamp) : Infinity;
  };
  const keptSnapshots = snapshots
    .filter((_, index) => !purge && now - replacedAt(index) < keepMs)
    .slice(-(limits.icebergSnapshotsMax - Number(addsSnapshot)));
  if (!addsSnapshot && keptSnapshots.length === snapshots.length) return undefined;
  return { source, completeness, input, addsSnapshot, keptSnapshots, purge };
}
