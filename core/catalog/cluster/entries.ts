import type { ErrorKind } from "../../base/errors.ts";
import type { TimeRange } from "../../base/time/instant.ts";
import type { Range, Ranges } from "../../base/time/ranges.ts";
import type { Coverage, InlineFile, StoredFile } from "../entries.ts";
import type { Extents } from "../jobs/extents.ts";

/** An error on its way from the worker that met it to whoever asked. */
export interface NotedError {
  readonly kind: ErrorKind;
  readonly problem: string;
  readonly remedy: string;
  /** Set if whoever asked can get round it, by computing in another way. */
  readonly failure?: "memory" | "value" | undefined;
}

export interface RerunEntry {
  readonly id: string;
  /** Only workers with this code take it. */
  readonly generation: string;
  readonly range: Range;
  readonly dryRun: boolean;
  readonly rollback: boolean;
  readonly state: "running" | "done" | "failed" | "cancelled";
  readonly startedAt: number;
  readonly endedAt?: number | undefined;
  /** From when it has been planned until it ends. */
  readonly basis?: RerunBasis | undefined;
  readonly report?: RerunReport | undefined;
  readonly error?: NotedError | undefined;
}

/** What every chunk of a re-run is computed from, wherever and whenever it is. */
export interface RerunBasis {
  readonly times: Ranges;
  /** Newest first, each with about how many input records it takes. */
  readonly chunks: readonly { readonly times: Ranges; readonly rows: number }[];
  readonly report: Omit<RerunReport, "added" | "changed" | "removed" | "dryRun">;
  readonly coverage: Coverage;
  /** The job's current version, and the mark of its input that had gone, when it was planned. */
  readonly version: string;
  readonly vanished: string;
}

interface KeptRows {
  readonly file: StoredFile | InlineFile;
  readonly rows: number;
  readonly times: Range;
}

export interface ChunkEntry {
  readonly rows?: KeptRows | undefined;
  readonly rejects?: KeptRows | undefined;
  readonly extents: Extents;
}

/**
 * Replay every key from a time on, or only the keys that have changed since a coverage. `saved` is what the saved
 * calls include, if their records can stand in for those that have expired.
 */
export type ReplayPlan =
  { readonly since: number; readonly saved?: Coverage | undefined } | { readonly from: Coverage };

export interface ShardRequest {
  readonly id: string;
  readonly version: string;
  readonly shards: number;
  readonly revision: number;
  readonly vanished: string;
  /** Its place among the plan's steps. */
  readonly step: number;
  readonly coverage: Coverage;
  readonly extents: Extents;
  readonly withRejects: boolean;
  readonly question:
    | { readonly kind: "rows"; readonly times: Ranges; readonly at: Coverage }
    /** An aggregate's parts, over its input at these times. */
    | { readonly kind: "parts"; readonly times: Ranges; readonly at: Coverage }
    | { readonly kind: "changes"; readonly times: Ranges; readonly from: Coverage; readonly path: string }
    | { readonly kind: "replay"; readonly plan: ReplayPlan; readonly token: string };
}

export interface ShardAnswer {
  readonly order: string;
  /** One with no rows is left out. */
  readonly files: { readonly [Name in "rows" | "withdrawn" | "rejects"]?: StoredFile | InlineFile };
  readonly extents: Extents;
  readonly withdraws?: boolean | undefined;
  readonly threw?: boolean | undefined;
  readonly error?: NotedError | undefined;
}

export interface RerunReport extends TimeRange {
  readonly added: number;
  readonly changed: number;
  readonly removed: number;
  readonly dryRun: boolean;
  /** What it reads: the reach in each stream, and about how many records each tier gives. */
  readonly reads: readonly (TimeRange & {
    readonly stream: string;
    readonly archiveRows: number;
    readonly segments: number;
    readonly logRows: number;
    /** Skipped offsets that it picks up. A dry run leaves them unread, and out of its difference. */
    readonly skippedOffsets: number;
  })[];
}
