import type { JobSpec } from "../builder/job.ts";
import { type IcebergTableEntry, type IcebergTableId, icebergFolder } from "../catalog/iceberg-tables.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { isMirror } from "../operators/mirror/step.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { Store } from "../ports/store.ts";
import { archiveSource } from "./sources/archive-source.ts";
import { currentRowsSource } from "./sources/current-rows-source.ts";
import { jobSource } from "./sources/results-source.ts";
import type { TableSource } from "./sources/source.ts";

/** The config's `iceberg`, with its defaults filled in. */
export interface IcebergSettings {
  /** How often a live run publishes each table that has changed. */
  readonly everyMs: number;
  /** How long a snapshot stays readable after a newer one has replaced it. */
  readonly keepMs: number;
}

export type Published = StreamSpec | JobSpec;

/** The streams, tables and jobs that have Iceberg tables. Another site's exports are that site's to publish. */
export function publishedOf(streams: readonly StreamSpec[], jobs: readonly JobSpec[]): Published[] {
  return [...streams.filter(({ remote }) => !remote), ...jobs.filter((job) => !isMirror(job))];
}

export function tableIdOf(published: Published): IcebergTableId {
  return `${"plan" in published ? "jobs" : "streams"}/${published.name}`;
}

/** Undefined if this code can't publish the table as the snapshot has it. */
export function sourceOf(snapshot: Snapshot, published: Published): TableSource | undefined {
  if ("plan" in published) return jobSource(snapshot, published);
  return published.table ? currentRowsSource(snapshot, published, published.table) : archiveSource(snapshot, published);
}

/** A table's entry, unless it has not been published in the place where the store now is. */
export function publishedTable(snapshot: Snapshot, store: Store, id: IcebergTableId): IcebergTableEntry | undefined {
  const entry = snapshot.get("icebergTable", id);
  return entry?.location === store.locate(icebergFolder(id)) ? entry : undefined;
}
