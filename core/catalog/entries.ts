import type { Extents } from "../plan/reach.ts";
import type { Schema } from "../schema/data-type.ts";
import type { Bucket } from "../time/buckets.ts";
import type { Range, Ranges } from "../time/ranges.ts";
import type { ChunkEntry, RerunEntry, ShardAnswer, ShardOrder } from "./fleet-entries.ts";
import type { Lane, Offsets, Span } from "./offsets.ts";

/** The version of these entries and of the files that they list. A newer one is refused. */
export const formatVersion = 1;

/** Each kind of entry. Those marked "owned" are kept apart for each stream or job. */
export interface Entries {
  readonly project: ProjectEntry;
  /** Columns by their fingerprint, for reading files that were written with other columns than today's. */
  readonly schema: Schema;
  readonly stream: StreamEntry;
  /** Owned. Spans that are `read`: their times are known, and only the log has them. */
  readonly read: Batch;
  /** Owned. Spans that are `archived`. */
  readonly segment: Segment;
  readonly job: JobEntry;
  /** The current version's plan, so that the next version can tell which of its results were complete. */
  readonly plan: string;
  /** Owned. */
  readonly layer: Layer;
  /** Owned. */
  readonly outbox: OutboxEntry;
  /** Owned. */
  readonly sink: SinkEntry;
  readonly view: ViewEntry;
  /** Owned. Re-runs that a fleet has been given. */
  readonly rerun: RerunEntry;
  /** Owned by a re-run, by their index. */
  readonly chunk: ChunkEntry;
  /** By job: what its owner last asked its shards. */
  readonly order: ShardOrder;
  /** Owned, by shard. */
  readonly answer: ShardAnswer;
  readonly lease: Lease;
  readonly upload: Upload;
  readonly garbage: Garbage;
  readonly hold: Hold;
}

export interface ProjectEntry {
  readonly format: number;
  readonly id: string;
  /** Once set, nothing else can be written. */
  readonly movedTo?: string | undefined;
}

export interface StoredFile {
  readonly key: string;
  /** SHA-256, in hex. */
  readonly hash: string;
  readonly bytes: number;
  /** When its upload was registered. */
  readonly stamp: number;
}

export interface InlineFile {
  readonly base64: string;
  readonly hash: string;
  readonly bytes: number;
}

export interface Counts {
  readonly accepted: number;
  readonly rejected: number;
  readonly tombstones: number;
}

/** Spans that were read together, or have been merged since. */
export interface Batch extends Counts {
  readonly id: string;
  readonly offsets: Offsets;
  /** The event times of its accepted records. Only an index: tiers divide by offset. */
  readonly times: readonly Bucket[];
  /** Of its messages, before compression. */
  readonly bytes: number;
  /** The lowest and highest stamps at which its spans were read. */
  readonly readFrom: number;
  readonly readTo: number;
  /** For one that was merged: when its parts were read, oldest first. */
  readonly reads?: readonly ReadMark[] | undefined;
  /** The fingerprint of the columns and format that decoded it. */
  readonly decoder: string;
}

/** Some spans that had been read by a stamp, by the lowest offset in each partition. */
export interface ReadMark {
  readonly stamp: number;
  readonly firsts: Readonly<Record<Lane, number>>;
}

export interface Segment extends Batch {
  readonly file: StoredFile;
  readonly schema: string;
  readonly timeColumn: string;
  /** The original messages: all of them if `lossless`, and otherwise only the rejects. */
  readonly raw?: StoredFile | undefined;
  readonly lossless: boolean;
}

export interface Source {
  readonly id: number;
  readonly kind: "log" | "import";
  /** The topic's id, or the import's. */
  readonly identity: string;
}

export interface PartitionEntry {
  /** Spans tile `[start, end)`: from the first log start seen to the last checkpoint. */
  readonly start: number;
  readonly end: number;
  /** Where the log started, and how far it could be read, at the last checkpoint. */
  readonly logStart: number;
  readonly stable: number;
  /** The newest on-time event time read from it. */
  readonly newest: number;
  /** While set, the partition is an unread hole with no end, whose times begin at `since`. */
  readonly unreachable?: { readonly since: number; readonly reason: string } | undefined;
}

export interface Hole extends Span {
  readonly kind: "unread" | "skipped" | "lost";
  /** The event times that it is assumed to cover. */
  readonly times: Range;
  /** Retired from status by an operator. */
  readonly accepted?: boolean | undefined;
  /** Asked for by a re-run, so not to be skipped again. */
  readonly wanted?: boolean;
  /** For offsets that were read and then lost: results from this stamp on may include them. */
  readonly readAt?: number;
}

export interface StreamEntry {
  /** The last log source is the topic as it is now. */
  readonly sources: readonly Source[];
  readonly partitions: Readonly<Record<Lane, PartitionEntry>>;
  readonly holes: readonly Hole[];
  readonly frontier: number;
  /** The newest on-time event time read. */
  readonly newest: number;
  /** Times whose records changed at a stamp, under offsets that stayed the same. */
  readonly revisions: readonly { readonly stamp: number; readonly times: Ranges }[];
  /** What `archive.keep` has dropped. */
  readonly expired: Counts & { readonly times: Ranges };
  /** How fast the backlog was last being read, in offsets a second, and when. */
  readonly recovery?: { readonly rate: number; readonly at: number } | undefined;
  /** For another site's export: the times of what that site has yet to give, and why it can't be asked, if it can't. */
  readonly upstream?: { readonly unread: Ranges; readonly down?: string } | undefined;
  /** Content hashes of the most recent ingested files, so that one given twice is noticed. */
  readonly ingested?: readonly string[] | undefined;
}

/** Exactly which records some results include: those at these offsets, as they were at this stamp. */
export interface Coverage {
  readonly stamp: number;
  readonly streams: Readonly<Record<string, Offsets>>;
}

export interface Slice extends Range {
  readonly version: string;
  /** Null if the results are to be recomputed whole, whatever the input. */
  readonly coverage: Coverage | null;
}

export interface JobEntry {
  readonly version: string;
  /** Every version that has been current. */
  readonly versions: readonly string[];
  /** Rises with every change to the results. A refresh publishes only on the revision that it began from. */
  readonly revision: number;
  /** They tile all time, in order. */
  readonly slices: readonly Slice[];
  readonly extents: Extents;
  /** Output times that were computed without some of their input, since it had expired. */
  readonly gaps: Ranges;
  /** Output times being recomputed for a new version, whose changes count as a re-run's. */
  readonly rebuilding: Ranges;
  /** Results before this have expired. */
  readonly keptFrom: number;
  /** What the saved calls of the job's `process` steps include. `token` names this exact state. */
  readonly state?: { readonly version: string; readonly coverage: Coverage; readonly token: string } | undefined;
  /** Until there is a `state`: what the saved calls include, if they have the records that it is to be built from. */
  readonly inherited?: Coverage | undefined;
  /** Output times whose `process` state was built again without records that had expired. */
  readonly lacking?: Ranges | undefined;
  /** Someone is waiting for results that include this stamp, whatever the freshness levels say. */
  readonly wanted?: number | undefined;
  /** A re-run is about to swap, and live results wait for it. */
  readonly fence?: Lease | undefined;
}

/** A job's rows and rejects; and for `process` steps, the rejects on the way to them and the calls of each. */
export type TableName = "rows" | "rejects" | "calls-rejects" | `calls.${string}`;

/** A Parquet file of results. A patch's rows replace or delete, by `_id`, those of bases and earlier patches. */
export interface Layer {
  readonly id: string;
  readonly table: TableName;
  readonly kind: "base" | "patch";
  /** Only its rows at these times count. Newer results replace a range by cutting it out of here. */
  readonly ranges: Ranges;
  readonly cut: boolean;
  readonly rows: number;
  readonly schema: string;
  readonly file: StoredFile | InlineFile;
}

/** The difference that one or more revisions made to a job's rows, in the form of a patch. */
export interface OutboxEntry {
  readonly id: string;
  /** The last revision in it. Each row has its own, as `_order`. */
  readonly revision: number;
  readonly rerun: boolean;
  readonly rows: number;
  readonly schema: string;
  readonly file: StoredFile | InlineFile;
}

export interface SinkCursor {
  /** Differs each time that the sink is added to the job. */
  readonly epoch: string;
  /** Rises with each delivery. */
  readonly delivery: number;
  /** Changes up to this revision have been delivered. */
  readonly revision: number;
  /** Output times whose rows the sink has been given, or is never to be given. */
  readonly given: Ranges;
  /** The status that the sink last heard for each time, if it listens. */
  readonly statuses: Readonly<Record<string, Ranges>>;
}

export interface SinkEntry {
  readonly name: string;
  readonly cursor: SinkCursor;
  readonly failure?: { readonly since: number; readonly message: string } | undefined;
}

/** A live view. Its results are those of the job that `viewJobName` names. */
export interface ViewEntry {
  readonly id: string;
  /** As it was first asked for, with its times fixed. */
  readonly request: unknown;
  /** When it was last asked about, to within an hour or so. */
  readonly askedAt: number;
  /** What it held in memory when it was last dropped from there. */
  readonly saved: readonly SavedRows[];
}

/** The rows that one step held. */
export interface SavedRows {
  readonly path: string;
  /** Each column's type in DuckDB, since Parquet can't hold all of them. */
  readonly types: Readonly<Record<string, string>>;
  /** Which records the rows at each time include. */
  readonly pieces: readonly { readonly times: Ranges; readonly coverage: Coverage }[];
  readonly file: StoredFile | InlineFile;
}

export interface Lease {
  readonly owner: string;
  readonly machine: string;
  readonly pid: number;
  readonly started: string;
  readonly expiresAt: number;
}

/** An object that may be in the store and is not listed yet. */
export interface Upload {
  readonly key: string;
  readonly stamp: number;
  readonly task: string;
}

/** An object that is no longer listed. It existed for snapshots in `[from, to)`. */
export interface Garbage extends Range {
  readonly key: string;
}

/** Keeps the objects of the snapshots in `[from, to)`, and a task's uploads, until it expires. */
export interface Hold extends Range {
  readonly id: string;
  readonly expiresAt: number;
}
