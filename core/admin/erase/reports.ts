import type { TimeRange } from "../../base/time/instant.ts";
import type { ResultsErased } from "./erase-from-results.ts";
import type { Scrubbed } from "./scrub.ts";

/** What `erase` did, or for a dry run, what it would do. It never holds a value. */
export interface EraseReport extends Removed, Found, Partial<ResultsErased>, Partial<Scrubbed> {
  readonly stream: string;
  readonly dryRun: boolean;
  /** The columns and other fields that the values were compared with. */
  readonly columns: readonly string[];
  /** The places that may still have the values. */
  readonly unreached: readonly Unreached[];
  /** What was assumed in reading a file of values. */
  readonly notes: readonly string[];
}

/** A place where the values may still be. */
export interface Unreached {
  readonly place: "log" | "backups" | "store" | "objects" | "sites" | "streams" | "mentions" | "records";
  readonly detail: string;
}

/** What goes from the tiers. */
export interface Removed {
  /** The messages that go, among those that had been read. */
  readonly records: number;
  readonly rejects: number;
  readonly tombstones: number;
  /** How many segments are written again. */
  readonly segments: number;
  /** Covers the event times of `records`. */
  readonly times: readonly TimeRange[];
}

/** What the search for the values found. */
export interface Found {
  /** How many different values were given, and how many of those no message has. */
  readonly values: number;
  readonly unmatched: number;
  /** The messages that go, among those that no run had read yet. */
  readonly unread: number;
  /** For a table that is not erased by its key: the rows that lose every version, and whose keys are remembered too. */
  readonly keys: number;
}
