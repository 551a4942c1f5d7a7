import { formatInstant } from "../../base/time/instant.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage } from "../../catalog/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { jobOfSource } from "../../catalog/job/result-changes.ts";
import { sealedTimes } from "../../catalog/job/seal.ts";
import { parsePartitionKey, spansOf } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { SealEvent } from "../../engine/seal/seal-history.ts";

/** One entry of a job's history of seals. Only a `seal` or a `reseal` has the fields from `version` on. */
export interface SealRecord {
  /** A `reseal` takes the place of a seal of which some has been unsealed or erased. */
  readonly action: "seal" | "unseal" | "erase" | "reseal";
  /** When it was done. */
  readonly at: string;
  /** Null if it reaches back to the job's first row. */
  readonly from: string | null;
  readonly to: string;
  readonly version?: string;
  readonly rows?: number;
  readonly hash?: string;
  /** The offsets of the job's own streams that the rows include. */
  readonly offsets?: readonly {
    readonly stream: string;
    readonly source: number;
    readonly partition: number;
    readonly from: string;
    readonly to: string;
  }[];
}

export interface SealsReport {
  /** The time before which the job's rows are now sealed. Null if none are. */
  readonly sealedTo: string | null;
  /** Oldest first. */
  readonly seals: readonly SealRecord[];
}

export function sealsReport(snapshot: Snapshot, job: JobSpec, events: readonly SealEvent[]): SealsReport {
  const [sealed] = sealedTimes(jobIn(snapshot, job));
  return { sealedTo: sealed ? formatInstant(sealed.to) : null, seals: events.map(recordOf) };
}

function recordOf(event: SealEvent): SealRecord {
  const { action, at, from, to } = event;
  const common = {
    action,
    at: formatInstant(at),
    from: from === allTime.from ? null : formatInstant(from),
    to: formatInstant(to),
  };
  if (!("hash" in event)) return common;
  return { ...common, version: event.version, rows: event.rows, hash: event.hash, offsets: offsetsIn(event.coverage) };
}

function offsetsIn({ streams }: Coverage): NonNullable<SealRecord["offsets"]> {
  return Object.entries(streams)
    .filter(([source]) => jobOfSource(source) === undefined)
    .flatMap(([stream, offsets]) =>
      spansOf(offsets).map(({ lane, from, to }) => ({
        stream,
        ...parsePartitionKey(lane),
        from: String(from),
        to: String(to),
      })),
    );
}
