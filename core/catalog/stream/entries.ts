import type { Bucket } from "../../base/time/buckets.ts";
import type { Range, Ranges } from "../../base/time/ranges.ts";
import type { EpochEnd } from "../../ports/log.ts";
import type { Page, StoredFile } from "../entries.ts";
import type { Offsets, PartitionKey, Span } from "../offsets.ts";

/** Messages, by how they decoded. A tombstone is a message with no value. */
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
  /** The size of its messages, before compression. */
  readonly bytes: number;
  /** The lowest and highest stamps at which its spans were read. */
  readonly readFrom: number;
  readonly readTo: number;
  /** If it was merged from several batches: when each of those was read, oldest first. */
  readonly reads?: readonly ReadMark[] | undefined;
  /** The fingerprint of the columns and format that decoded it. */
  readonly decoder: string;
  /** It is being archived, so no later records may join it. */
  readonly isClosed?: boolean | undefined;
}

/** Some spans that had been read by a stamp, by the lowest offset in each partition. */
export interface ReadMark {
  readonly stamp: number;
  readonly firsts: Readonly<Record<PartitionKey, number>>;
}

/** The end of a Parquet file, from its column directory on. */
export interface Tail {
  readonly bytes: number;
  /** SHA-256, in hex. */
  readonly hash: string;
}

/** A file that may have a directory of its columns, by which some of them can be fetched and checked without the rest. */
export interface ParquetFile extends StoredFile {
  readonly tail?: Tail | undefined;
}

/** A batch in the archive: a Parquet file of its accepted records, and perhaps a raw sibling. */
export interface Segment extends Batch {
  readonly file: ParquetFile;
  readonly schema: string;
  readonly timeColumn: string;
  /** The original messages: all of them if `lossless`, and otherwise only the rejects. */
  readonly raw?: StoredFile | undefined;
  readonly lossless: boolean;
  /** The first release wrote none, and a footer has none. */
  readonly bounds?: KeyBounds | undefined;
}

/** The least and greatest value of some columns, as text, so that a search for one key can skip a file. */
export type KeyBounds = Readonly<Record<string, { readonly least: string; readonly greatest: string }>>;

/** When `archive.keep` may first take any of some segments' messages. */
export interface ExpiryAge {
  /** An event time. No record goes until this one is older than `keep`. */
  readonly agesFrom?: number | undefined;
  /** The earliest stamp at which a segment was read that has no on-time record, and so ages from then. */
  readonly undatedAt?: number | undefined;
}

/**
 * A page of a stream's index, as one batch of all the segments below it. Its offsets and counts are exact, and its times
 * cover theirs. They all have the same decoder, columns and kind of raw sibling.
 */
export interface SegmentPage
  extends Batch,
    Page,
    ExpiryAge,
    Pick<Segment, "schema" | "timeColumn" | "lossless" | "bounds"> {
  readonly segments: number;
  /** No stretch without records that `times` hides, and its segments' times show, is longer than this. */
  readonly gapMs: number;
  /** Some of its segments are worth compacting once those that were read at this stamp are old. */
  readonly mergeableAt?: number | undefined;
}

/** One incarnation of a topic, or one import. */
export interface Source {
  readonly id: number;
  readonly kind: "log" | "import";
  /** The topic's id, or the import's. No two sources have the same, so read a topic's with `topicIdOf`. */
  readonly identity: string;
  /** Set if it is a topic that has gone on after a cut, and so was an earlier source too. */
  readonly topicId?: string | undefined;
  /** The cuts that made it a source of its own. */
  readonly cuts?: readonly Cut[] | undefined;
  /** A partition that has no entry here begins at the first log start that we see. */
  readonly starts?: StartOffsets | undefined;
  /** For starts that an import has set, by partition: the leader epoch in which the log had the records before them. */
  readonly startEpochs?: Readonly<Record<number, number>> | undefined;
}

/** The first offset to read, by partition. */
export type StartOffsets = Readonly<Record<number, number>>;

/** Offsets that we had seen in a partition, and that its next leader lacked. */
export interface Cut extends Range {
  readonly partition: number;
  /** The last leader epoch in which we saw them. */
  readonly epoch: number;
}

export interface PartitionEntry {
  /** Every offset in `[start, end)` is accounted for: from the first log start seen to the last checkpoint. */
  readonly start: number;
  readonly end: number;
  /** Where the log started, and how far it could be read, at the last checkpoint. */
  readonly logStart: number;
  readonly stable: number;
  /** The newest on-time event time read from it. */
  readonly newest: number;
  /** The leader epoch of the last checkpoint, if the log has epochs. */
  readonly epoch?: number | undefined;
  /** Where the last few epochs before that one end, oldest first. */
  readonly epochEnds?: readonly EpochEnd[] | undefined;
  /** While set, the partition is an unread hole with no end, whose times begin at `since`. */
  readonly unreachable?: { readonly since: number; readonly reason: string } | undefined;
}

/** A span whose records we don't have. */
export interface Hole extends Span {
  readonly kind: "unread" | "skipped" | "lost";
  /** The event times that it is assumed to cover. */
  readonly times: Range;
  /** An operator has accepted the loss, so results over it are no longer a gap. */
  readonly accepted?: boolean | undefined;
  /** Asked for by a re-run, so not to be skipped again. */
  readonly wanted?: boolean;
  /** For offsets that were read and then lost: results from this stamp on may include them. */
  readonly readAt?: number;
  /** A restore found them in no segment, so they may have been archived, and have expired or been deleted since. */
  readonly isFromRestore?: boolean;
}

/** How far a stream has come, judged by several records so that one outlier can't move it. */
export interface Progression {
  /** The event time that age counts back from. */
  readonly confirmed: number;
  /** The event times of the last few on-time records read. */
  readonly recent: readonly number[];
}

/** Times whose records changed at a stamp, under offsets that stayed the same, as when they are decoded again. */
export interface Rewrite {
  readonly stamp: number;
  readonly times: Ranges;
  /** Set if rejects were accepted, which to a job are new records: their offsets, or none if those aren't known. */
  readonly recovered?: Offsets | undefined;
}

export interface StreamEntry {
  /** The last log source is the topic as it is now. */
  readonly sources: readonly Source[];
  readonly partitions: Readonly<Record<PartitionKey, PartitionEntry>>;
  readonly holes: readonly Hole[];
  readonly frontier: number;
  /** The newest on-time event time read. */
  readonly newest: number;
  /** An earlier release's entry lacks it, so read it with `progressionOf`. */
  readonly progression?: Progression | undefined;
  /** The stream's rewrites, oldest first. The stored name is older: they have nothing to do with a job's revision. */
  readonly revisions: readonly Rewrite[];
  /** What `archive.keep` has dropped. */
  readonly expired: Counts & { readonly times: Ranges };
  /** For a table, which has no expired times: versions that had been replaced by this time may have been dropped. */
  readonly historyFrom?: number | undefined;
  /** For a table: its versions before this time, among those read by this stamp, have been looked through for expiry. */
  readonly pruned?: { readonly before: number; readonly readTo: number } | undefined;
  /** How fast the backlog was last being read, in offsets a second, and when. */
  readonly recovery?: { readonly rate: number; readonly at: number } | undefined;
  /** For another site's export: the times of what that site has yet to give, and why it can't be asked, if it can't. */
  readonly upstream?: { readonly unread: Ranges; readonly down?: string } | undefined;
  /** Content hashes of the most recent ingested files, so that one given twice is noticed. */
  readonly ingested?: readonly string[] | undefined;
  /** A stream that starts at `"latest"` ran before there was a topic, so all of the topic's records are new to it. */
  readonly sawNoTopic?: boolean | undefined;
}

/** Messages that leave the archive. */
export interface Expired extends Counts {
  readonly times: readonly Range[];
}
