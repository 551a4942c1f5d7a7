import type { Ranges } from "../../base/time/ranges.ts";

/** How far a mirror has followed an export. */
export interface MirrorCursor {
  /** Names one numbering of the job's changes. */
  readonly series: string;
  /** Names the export's own steps, a change of which can change every row. */
  readonly mapping: string;
  /** How many of the changes have been heard of. */
  readonly count: number;
}

/** The times to which each status short of `complete` applies. */
export type MirrorStatus = Readonly<Record<"gap" | "partial" | "stale" | "outdated" | "provisional", Ranges>>;

/** What a mirror last heard of the job that it copies. */
export interface MirrorState {
  readonly cursor?: MirrorCursor | undefined;
  /** The job's rows before this have expired, so the mirror keeps what it has there. */
  readonly keptFrom: number;
  readonly status: MirrorStatus;
  /** The times that the job's records reach. */
  readonly extent: Ranges;
  /** The time from which the age of its rows counts back. */
  readonly newest: number;
  /** Of the times that are yet to be copied, those at which new records were a cause. */
  readonly byRecords: Ranges;
  /** Why the last question got no answer, if it got none. */
  readonly problem?: string | undefined;
  /** The last of the job's `wanted` stamps that a live run has acted on. */
  readonly served?: number | undefined;
}
