import type { Range, Ranges } from "../../base/time/ranges.ts";
import type { InlineFile, Lease, StoredFile } from "../entries.ts";
import type { Offsets } from "../offsets.ts";
import type { Extents } from "./extents.ts";
import type { MirrorState } from "./mirror-state.ts";

/** Exactly which records some results include: those at these offsets, as they were at this stamp. */
export interface Coverage {
  readonly stamp: number;
  /** By source. For another job's results, the offsets are the numbers of its changes. */
  readonly streams: Readonly<Record<string, Offsets>>;
  /** Only for a job that has timers. */
  readonly horizons?: Horizons | undefined;
}

/** By the name of a `process` step: the event time before which its timers have fired. */
export type Horizons = Readonly<Record<string, number>>;

/** Where a `process` step's timers stand after its saved calls. */
export interface TimerMarks {
  /** The time of the first timer that the horizon has yet to pass, or the end of time. */
  readonly next: number;
  /** No timer has fired after this time. */
  readonly last: number;
}

/** What the saved calls of a job's `process` steps include. */
export interface ProcessState {
  readonly coverage: Coverage;
  /** Names this exact state. */
  readonly token: string;
  /** By the name of each step that has timers. */
  readonly timers?: Readonly<Record<string, TimerMarks>> | undefined;
}

/** A range of a job's output time, with the version that computed it and the records that its results include. */
export interface Slice extends Range {
  readonly version: string;
  /** Null if the results are to be recomputed whole, whatever the input. */
  readonly coverage: Coverage | null;
  /** While `coverage` is null: what the rows that are still published include, and so what effects have seen. */
  readonly published?: Coverage | undefined;
}

export interface JobEntry {
  readonly version: string;
  /** Every version that has been current. */
  readonly versions: readonly string[];
  /** Rises with every change to the results. */
  readonly revision: number;
  /** How many of those revisions were ticks. Work on other times than a tick's may go on beside it. */
  readonly ticks?: number | undefined;
  /** They are in order, and cover all time with no gap or overlap. */
  readonly slices: readonly Slice[];
  readonly extents: Extents;
  /** Output times that were computed without some of their input, since it had expired. */
  readonly gaps: Ranges;
  /** Only the first release adds to it: times whose changes count as a re-run's, in slices that lack `published`. */
  readonly rebuilding: Ranges;
  /** Results before this have expired. */
  readonly keptFrom: number;
  readonly state?: (ProcessState & { readonly version: string }) | undefined;
  /** Until there is a `state`: what the saved calls include, if they have the records that it is to be built from. */
  readonly inherited?: Coverage | undefined;
  /** Output times whose `process` state was built again without records that had expired. */
  readonly lacking?: Ranges | undefined;
  /**
   * Output times whose rows came from calls that a re-run of other times has since replaced. The live operators can't tell
   * what to retract there, so a change at those times is computed in bulk.
   */
  readonly fromEarlierCalls?: Ranges | undefined;
  /** What its aggregates over all time keep of expired records, by a fingerprint of each and of the steps before it. */
  readonly saved?: Readonly<Record<string, SavedAggregate>> | undefined;
  /** Someone is waiting for results that include this stamp, whatever the freshness levels say. */
  readonly wanted?: number | undefined;
  readonly fence?: Fence | undefined;
  /** The changes of its rows, oldest first. It is kept only once another job has read this one. */
  readonly changes?: readonly ResultChanges[] | undefined;
  /** The stamp at which another site first asked for those changes. It names their numbering. */
  readonly series?: number | undefined;
  /** When an erasure last changed its input. Results that were computed from an older snapshot must not be published. */
  readonly erasedAt?: number | undefined;
  /** Set if its rows are copied from another site. */
  readonly mirror?: MirrorState | undefined;
  /** Set once any of its rows have been sealed. */
  readonly seal?: SealState | undefined;
}

export interface SealState {
  /** Rows before this time never change. */
  readonly to: number;
  /** How many entries the job's table of seals has. */
  readonly entries: number;
  /** The columns of the rows that were sealed last. They can hold the values of all earlier ones. */
  readonly schema: string;
  /** Rows have been unsealed by hand, so the job doesn't seal by itself until someone has sealed it again. */
  readonly isPaused?: boolean | undefined;
}

/** The partial aggregates of all of an aggregate's expired records. They are in a table of the job's results. */
export interface SavedAggregate {
  /** How many records each of its streams had expired in all, when it last saved some. */
  readonly expired: Readonly<Record<string, number>>;
  /** The highest stamp at which any of the saved records was read. */
  readonly readTo: number;
  /** The columns of the partials. */
  readonly schema: string;
  /** Oldest first. */
  readonly pieces: readonly SavedPiece[];
}

/** Partials that were written together. Its rows have its number as their time, so that a later piece can replace it. */
export interface SavedPiece {
  readonly number: number;
  readonly bytes: number;
  /** There was too little memory to merge it with later ones, so that is not tried again. */
  readonly isFull?: boolean | undefined;
}

/** The times of some rows that have changed. */
export interface ChangedTimes {
  readonly times: Ranges;
  /** Those at which new records were a cause, and not only new code, a re-run or a repair. */
  readonly byRecords: Ranges;
  /** Those at which an erasure was a cause, if there are any. */
  readonly byErasure?: Ranges | undefined;
}

/** One or more commits that changed a job's rows. `from` and `to` are their numbers. */
export interface ResultChanges extends Range, ChangedTimes {}

/** A re-run is about to swap, or rows are about to be sealed, and live results wait for that. */
export interface Fence extends Lease {
  /** Ticks go on at other times than these. Without them, it holds all times. */
  readonly times?: Ranges | undefined;
}

/**
 * A job's rows and rejects; for `process` steps, the rejects on the way to them and the calls of each; for each
 * aggregate over all time, the partials and the rejects of its expired records; and for sealed rows, the history of the
 * seals, today's answer where it differs, and the ledger of adjustments. Each effect has a table of the rows that it was
 * given.
 */
export type TableName =
  | "rows"
  | "rejects"
  | "calls-rejects"
  | "seals"
  | "adjusted"
  | "adjustments"
  | `${"calls" | "saved" | "saved-rejects" | "given"}.${string}`;

/** A Parquet file of results. A patch's rows replace or delete, by `_id`, those of bases and earlier patches. */
export interface Layer {
  readonly id: string;
  readonly table: TableName;
  readonly kind: "base" | "patch";
  /** Only its rows at these times count. Newer results replace a range by cutting it out of here. */
  readonly ranges: Ranges;
  /** Whether some times have been cut out, so that the file may have rows outside `ranges`. */
  readonly cut: boolean;
  readonly rows: number;
  readonly schema: string;
  readonly file: StoredFile | InlineFile;
}

/**
 * What one revision on the live path changed in one table. It is a patch of the results, and the job's sinks read the
 * same entry. Once it has been compacted, its `ranges` are empty, and it stays only until they all have it.
 */
export interface ChangelogEntry extends Layer {
  readonly kind: "patch";
  readonly revision: number;
  /** Parquet pages with no footer, as `encodeRows` writes them. */
  readonly file: InlineFile;
}

/** The difference that one or more revisions made to a job's rows, as a Parquet patch. */
export interface OutboxEntry {
  readonly id: string;
  /** The last revision in it. Each row has its own, as `_order`, unless `isOneRevision`. */
  readonly revision: number;
  /** Ticks may publish while a refresh is at work, so it learns its revision only once its file has been written. */
  readonly isOneRevision?: boolean | undefined;
  readonly rerun: boolean;
  readonly rows: number;
  readonly schema: string;
  readonly file: StoredFile | InlineFile;
}
