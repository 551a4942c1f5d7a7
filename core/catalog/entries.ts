import type { Budget, Resource } from "../base/budget.ts";
import type { Schema } from "../base/schema/data-type.ts";
import type { Range, Ranges } from "../base/time/ranges.ts";
import type { ChunkEntry, RerunEntry, ShardAnswer, ShardRequest } from "./cluster/entries.ts";
import type { IcebergTableEntry } from "./iceberg-tables.ts";
import type { ChangelogEntry, JobEntry, Layer, OutboxEntry } from "./job/entries.ts";
import type { Scrub } from "./scrubs.ts";
import type { Batch, Segment, SegmentPage, StreamEntry } from "./stream/entries.ts";
import type { ErasedValues } from "./stream/erased-values.ts";
import type { Erasure } from "./stream/erasures.ts";

export type * from "./job/entries.ts";
export type * from "./stream/entries.ts";

/**
 * Each kind of entry, under the name that it is stored by. A kind marked "per stream" or the like has a separate
 * collection for each stream, which is the `owner` that `Snapshot.get` and `Draft.put` take.
 */
export interface Entries {
  readonly project: ProjectEntry;
  /** Columns by their fingerprint, for reading files that were written with other columns than today's. */
  readonly schema: Schema;
  readonly stream: StreamEntry;
  /** Per stream. Batches that have been read and not archived: their times are known, and only the log has them. */
  readonly read: Batch;
  /** Per stream. Batches that have been archived, unless a page has them. `findSegmentsWhere` finds both kinds. */
  readonly segment: Segment;
  /** Per stream. The top pages of the index of its older segments. */
  readonly segmentPage: SegmentPage;
  /** Per stream. */
  readonly erasure: Erasure;
  /** By the name of the stream. */
  readonly erasedValues: ErasedValues;
  /** What a stream's format chose once, and must choose again. The format names each, and alone can read it. */
  readonly formatNote: string;
  readonly job: JobEntry;
  /** The current version's plan, so that the next version can tell which of its results were complete. */
  readonly plan: string;
  /** Per job. The Parquet files of its results, unless a page has them. */
  readonly layer: Layer;
  /** Per job. The top pages of the index of its older result files. */
  readonly layerPage: LayerPage;
  /** Per job. The changes that the live path has made, until they are compacted and every sink has them. */
  readonly changelog: ChangelogEntry;
  /** Per job. Other changes that some of its sinks have yet to take. */
  readonly outbox: OutboxEntry;
  /** Per job. */
  readonly sink: SinkEntry;
  /** Per job. */
  readonly sinkRejects: SinkRejects;
  /** Per job, by the sink's name. */
  readonly sinkClaim: SinkClaim;
  /** Per stream or job, by what was being done. */
  readonly failure: FailureEntry;
  readonly view: ViewEntry;
  readonly icebergTable: IcebergTableEntry;
  /** Per job. */
  readonly rerun: RerunEntry;
  /** Per re-run, by the chunk's index. */
  readonly chunk: ChunkEntry;
  /** The latest request of each job's owner to its shards. */
  readonly order: ShardRequest;
  /** Per job, by the shard's index. */
  readonly answer: ShardAnswer;
  readonly lease: Lease;
  /** By the `owner` of the leases that it renews. */
  readonly heartbeat: Heartbeat;
  readonly upload: Upload;
  readonly garbage: Garbage;
  readonly hold: Hold;
  readonly scrub: Scrub;
}

export interface ProjectEntry {
  readonly format: number;
  readonly id: string;
  /** Once set, nothing else can be written. */
  readonly movedTo?: string | undefined;
}

/** A file that is an object in the store. */
export interface StoredFile {
  readonly key: string;
  /** SHA-256, in hex. */
  readonly hash: string;
  readonly bytes: number;
  /** When its upload was registered. */
  readonly stamp: number;
}

/** A file so small that it is kept in the catalog itself, which saves an upload. */
export interface InlineFile {
  readonly base64: string;
  readonly hash: string;
  readonly bytes: number;
}

/** A page of an index: a file that holds other entries, which the catalog then needn't. */
export interface Page {
  readonly id: string;
  /** 1 if its entries are segments or result files, and otherwise one more than theirs. */
  readonly height: number;
  readonly file: StoredFile;
}

/**
 * A page of the index of a job's results, as one layer of all the bases below it. Its `ranges` cover theirs, and what is
 * cut out of it is cut out of them.
 */
export interface LayerPage extends Layer, Page {
  readonly kind: "base";
  readonly file: StoredFile;
}

/** How far a sink has got in a job's changes. */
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
  /** Tells this try at the delivery from earlier ones that got as far as staging rejects, if there were any. */
  readonly attempt?: number | undefined;
}

export interface SinkEntry {
  readonly name: string;
  readonly cursor: SinkCursor;
  readonly failure?: { readonly since: number; readonly message: string } | undefined;
  /** The ids of the files that hold the rows which it has refused, as of `cursor`. */
  readonly rejects?: readonly string[] | undefined;
  /** What `rejects` becomes if the sink commits the delivery with this cursor. */
  readonly staged?:
    | { readonly cursor: string; readonly attempt: number; readonly rejects: readonly string[] }
    | undefined;
  /** The stamp at which someone last asked for its rejects to be tried again. */
  readonly retryAt?: number | undefined;
  /** Only an effect has it, and none that the first release added has it until this one has run. */
  readonly memory?: EffectMemoryEntry | undefined;
  readonly handover?: Handover | undefined;
  /** The job from which this effect was taken over, until it has made its last calls there. */
  readonly awaits?: string | undefined;
}

/** Another job has taken an effect over, and gets its memory once the old job has made its last calls. */
export interface Handover {
  readonly to: string;
  /** The old job's last revision for the effect. While that job is behind, the stamp that it must first reach. */
  readonly until: number | { readonly stamp: number };
}

/** Which job feeds a sink that several have. It outlasts the sink's entry, so that an old config can't take it back. */
export interface SinkClaim {
  /** The job that first had the sink. The sink's id has that name in it, whichever job feeds it. */
  readonly origin: string;
  readonly holder: string;
  /** The stamp at which a takeover last moved the sink to or from this job. */
  readonly movedAt?: number | undefined;
}

/** The state of the table in which an effect's rows are remembered. */
export interface EffectMemoryEntry {
  /** It changes when anything but the effect's own calls changes the table. Whoever calls the effect then starts anew. */
  readonly generation: number;
  /** The number of the last write that the table has. It orders the table's patches. */
  readonly writes: number;
  /** Times at which the table may have rows that the effect has yet to be called for. */
  readonly due?: Ranges | undefined;
}

/** A file of changes that a sink has refused, each with its `_reason`. No `_id` is in two files of one sink. */
export interface SinkRejects {
  readonly id: string;
  readonly rows: number;
  readonly times: Range;
  /** The sink has been offered each of them at this stamp or later. */
  readonly triedAt: number;
  readonly schema: string;
  readonly file: StoredFile | InlineFile;
}

/** A run's work on a stream or job that keeps failing, or that the run ended on. */
export interface FailureEntry {
  readonly doing: string;
  readonly message: string;
  readonly since: number;
  /** When it was last written, which is at most once a minute. */
  readonly notedAt: number;
}

/** A live view. Its results are those of the job that `viewJobName` names. */
export interface ViewEntry {
  readonly id: string;
  /** As it was first asked for, with its times fixed. */
  readonly request: unknown;
  /** When it was last asked about, to within an hour or so. */
  readonly askedAt: number;
  /** The operator state that it saved when it was last dropped from memory. */
  readonly saved: readonly SavedState[];
  /** Why it was stopped, so that neither a restart nor another process tries it again. */
  readonly refusal?: ViewRefusal | undefined;
}

export interface ViewRefusal {
  readonly at: number;
  readonly budget: Budget;
  readonly resource: Resource;
  readonly problem: string;
}

/** A view's operator state, saved as a file. It is a cache, so one in a layout that is not ours is ignored. */
export interface SavedState {
  /** Format 1 saved DuckDB's tables, and has no such field. */
  readonly layout?: string | undefined;
  readonly file: StoredFile | InlineFile;
}

/** One process's sole right to do some work, such as refreshing a job, until it expires. */
export interface Lease {
  readonly owner: string;
  readonly machine: string;
  readonly pid: number;
  readonly started: string;
  readonly expiresAt: number;
}

/** Renews all of one owner's leases in one write, however many it has. */
export interface Heartbeat {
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

/** Keeps the sweeper, until it expires, from the objects of the snapshots in `[from, to)` and from a task's uploads. */
export interface Hold extends Range {
  readonly id: string;
  readonly expiresAt: number;
}
