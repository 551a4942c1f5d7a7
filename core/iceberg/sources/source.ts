import type { Schema } from "../../base/schema/data-type.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { StatusMap } from "../../engine/status.ts";
import type { Store } from "../../ports/store.ts";
import type { StorageTask } from "../../storage/tasks/task.ts";
import type { TableFiles } from "../files/table-files.ts";
import type { SourceProgress } from "../state.ts";

/** What an Iceberg table is to show of one snapshot of the catalog: an archive, a table's rows, or a job's results. */
export interface TableSource {
  /** The names of the streams that its rows come from. */
  readonly streams: readonly string[];
  /** With those that Continuum adds. */
  readonly columns: Schema;
  /** The column by which a row's status is looked up. */
  readonly timeColumn: string;
  /** The status of the rows that the Iceberg table has, which for an archive leaves out the log. */
  readonly status: StatusMap;
  /** Rows before this time have expired. */
  readonly keptFrom: number;
  readonly progress: SourceProgress;
  /** Changes the files of a snapshot that had reached `before`, so that they show this source. */
  update(update: Update, before: SourceProgress | undefined): Promise<void>;
}

/** What a source is given to change a table's files. */
export interface Update {
  readonly task: StorageTask;
  readonly store: Store;
  readonly snapshot: Snapshot;
  readonly files: TableFiles;
  /** Whether deleted rows must also leave the files that they are in, as after an erasure. */
  readonly purge: boolean;
}
