import type { Budget } from "../../base/budget.ts";
import type { Clock } from "../../base/clock.ts";
import type { Logger } from "../../base/logger.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import type { InlineFile, StoredFile } from "../../catalog/entries.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { ErasedValues } from "../../catalog/stream/erased-values.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { Host } from "../../ports/host.ts";
import type { Log } from "../../ports/log.ts";
import type { Session } from "../../sql/session.ts";
import type { FetchAhead } from "../cache/fetch-ahead.ts";
import type { PageReader } from "../cache/page-cache.ts";
import type { MemoryBudget } from "../memory-budget.ts";
import type { FreshRecords } from "../source/fresh-records.ts";
import type { SpoolThreads } from "../source/spool/spool-files.ts";

// A task is one piece of work, such as a refresh or a query: a DuckDB session, and the files that must last as long as
// it does. `TaskRunner` gives a whole `StorageTask`, and each function that it is passed to names only the part that it
// uses. An operator takes a `ScanTask`, for example, so it can't upload or commit anything.

/** Runs SQL, and has scratch files. */
export interface SqlTask {
  readonly sql: Session;
  readonly signal: AbortSignal | undefined;
  /** What the task may use, if it is for a view or a request. Jobs and the operator's own commands have no budget. */
  readonly budget: Budget | undefined;
  /** A path for a scratch file or folder, which is deleted when the task ends. */
  newPath(extension?: string): string;
  /** Lets go of the tables and local copies that `work` used once it ends, so that long work needs only a chunk's. */
  scoped<T>(work: () => Promise<T>): Promise<T>;
  /** Runs `cleanup` when the task ends. */
  defer(cleanup: () => void): void;
}

/** Also reads the files that the catalog lists. */
export interface ReadTask extends SqlTask {
  readonly pages: PageReader;
  /** Throws if the task's budget doesn't allow it these files, beside those that it has. */
  checkBudget(files: readonly (StoredFile | InlineFile)[]): void;
  /** Local copies of the files, in their order, each just checked against its hash. */
  localPaths(files: readonly (StoredFile | InlineFile)[]): Promise<string[]>;
  /** Where another tool finds a file: a path or an `s3://` address. */
  locate(file: StoredFile): string;
}

/** Also reads a stream's records from the log, in pieces that fit in memory. */
export interface ScanTask extends ReadTask {
  /** Its scans give null for a stream's other columns. */
  readonly columnsRead?: ColumnsRead;
  readonly memory: MemoryBudget;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Without them, messages are decoded on this thread. */
  readonly spoolThreads?: SpoolThreads | undefined;
  logOf(stream: StreamSpec): Promise<Log>;
  freshOf(stream: StreamSpec): FreshRecords;
  /** What has been erased from a stream, as far as this process has seen. */
  erasedOf(stream: StreamSpec): ErasedValues | undefined;
}

/** By the name of a stream, the only columns that some work reads of it. Of a stream that is not here, it reads all. */
export type ColumnsRead = ReadonlyMap<string, ReadonlySet<string>>;

/** Also downloads files before they are read. */
export interface FetchTask extends ReadTask {
  /** Whether reading a file is likely to need no download. */
  isCached(file: StoredFile): boolean;
  /** Begins to download files. The caller must end that, and their copies last until it does. */
  fetchAhead(files: readonly StoredFile[]): Pick<FetchAhead, "end">;
}

/** Also stores new files. Nothing sees one until a commit lists it. */
export interface WriteTask extends ReadTask {
  /** An id for the entry that will list a file. */
  newId(): string;
  /** Registers the files in the catalog, and then uploads them. So a crash leaves only objects that the sweeper knows. */
  upload(files: readonly FileToUpload[]): Promise<StoredFile[]>;
  /** Uploads a Parquet file, unless it is small enough to go into the catalog itself. */
  storeFile(path: string, folder: string): Promise<StoredFile | InlineFile>;
}

/** Also takes snapshots of the catalog, and commits to it. */
export interface CatalogTask extends SqlTask {
  /** Unique across all processes. */
  readonly id: string;
  readonly catalog: Catalog;
  readonly host: Host;
  /** A snapshot whose files the sweeper leaves alone, however long this task takes. */
  snapshot(): Promise<Snapshot>;
  /** Makes the same promise for a snapshot that was taken a moment ago, and gives it back. */
  pin(snapshot: Snapshot): Snapshot;
}

export interface StorageTask extends ScanTask, FetchTask, WriteTask, CatalogTask {}

export interface FileToUpload {
  readonly path: string;
  /** The key's folder and ending. A unique name goes between them. */
  readonly folder: string;
  readonly ending: string;
  /** Whether to keep a local copy. */
  readonly cached: boolean;
}
