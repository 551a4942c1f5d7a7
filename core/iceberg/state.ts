import type { Range, Ranges } from "../base/time/ranges.ts";
import type { Coverage, StoredFile } from "../catalog/entries.ts";
import type { Fields } from "./format/fields.ts";

// What a publication leaves for the next. It is stored as JSON beside the table's Iceberg files, which are made from it.

export interface TableState {
  readonly uuid: string;
  readonly fields: Fields;
  /** Those that the snapshots use. */
  readonly schemas: readonly { readonly id: number; readonly fields: readonly object[] }[];
  /** Oldest first. */
  readonly snapshots: readonly TableSnapshot[];
  /** The current snapshot's data files. New files join the last group. */
  readonly groups: readonly FileGroup[];
  readonly progress: SourceProgress;
}

/** How much of a stream or job a snapshot has. */
export interface SourceProgress {
  /** A fingerprint of the columns and rules by which rows were copied. Under other ones, they are all copied again. */
  readonly definition: string;
  /** For an archive or results: the entries of the index that the catalog itself had. */
  readonly roots: readonly IndexNode[];
  /** For a table: the versions that its rows include. */
  readonly coverage?: Coverage | undefined;
}

/** A segment, a layer of results or a page of either, with only what it takes to tell that it has changed. */
export interface IndexNode {
  readonly id: string;
  /** 0 unless it is a page. */
  readonly height: number;
  /** Set for a page or a segment. */
  readonly file?: StoredFile | undefined;
  readonly times: Ranges;
  readonly rows: number;
  readonly isPatch?: boolean | undefined;
}

/** The Iceberg snapshot in which something was written. */
export interface Commit {
  readonly snapshotId: number;
  readonly sequence: number;
}

export interface TableSnapshot extends Commit {
  readonly parentId?: number | undefined;
  readonly timeMs: number;
  readonly schemaId: number;
  readonly manifestList: StoredFile;
  /** The manifests of the files that it removed. No later snapshot has them. */
  readonly removals: readonly StoredFile[];
  readonly summary: Readonly<Record<string, string>>;
}

/** Data files that share their manifests. A publication reads and writes only the groups that it changes. */
export interface FileGroup {
  /** A page whose entries are the `DataFile`s. */
  readonly page: StoredFile;
  readonly times: Range;
  readonly manifests: readonly Manifest[];
}

export type FileStatus = "added" | "existing" | "deleted";

export interface Manifest {
  readonly file: StoredFile;
  readonly content: "data" | "deletes";
  readonly added: Commit;
  /** The lowest sequence number of its files. */
  readonly firstSequence: number;
  /** Its files, by what the snapshot that wrote it did with them. */
  readonly counts: Readonly<
    Record<FileStatus, { readonly files: number; readonly rows: number; readonly bytes: number }>
  >;
}

export interface ListedFile {
  readonly file: StoredFile;
  readonly rows: number;
  readonly added: Commit;
}

export interface DataFile extends ListedFile {
  /** Covers the event times of its rows. */
  readonly times: Range;
  /** By field id. */
  readonly columns: Readonly<Record<number, ColumnStatistics>>;
  /** The positions of all of its rows that no longer count. */
  readonly deletes?: ListedFile | undefined;
}

export interface ColumnStatistics {
  readonly bytes: number;
  readonly nulls?: number | undefined;
  /** As DuckDB prints them, or in microseconds for a timestamp. */
  readonly bounds?: { readonly least: string; readonly greatest: string } | undefined;
}
