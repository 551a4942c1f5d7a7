import { allTime, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { Snapshot } from "../snapshot.ts";
import type { JobEntry, TableName } from "./entries.ts";

// A job's sealed rows stay in its table of rows, so queries, sinks and other jobs read them as ever. Its slices go on
// describing today's answer at those times, and what differs from the sealed rows is kept in tables of its own.

/** The time before which a job's rows are sealed. With none sealed, it is the start of all time. */
export function sealedTo({ seal }: Pick<JobEntry, "seal">): number {
  return seal?.to ?? allTime.from;
}

/** Rows that had expired before the first seal were never sealed. None expires after it. */
export function sealedTimes(entry: Pick<JobEntry, "seal" | "keptFrom">): Ranges {
  return entry.seal ? union([{ from: entry.keptFrom, to: entry.seal.to }]) : [];
}

export function sealedTimesIn(snapshot: Snapshot, job: string): Ranges {
  const entry = snapshot.get("job", job);
  return entry ? sealedTimes(entry) : [];
}

/** Of some times, those at which a job's rows may still change. */
export function withoutSealed(snapshot: Snapshot, job: string, times: Ranges): Ranges {
  return subtract(times, sealedTimesIn(snapshot, job));
}

/** No computation can make these tables again, and a new version of the job keeps them. */
export function isSealTable(table: TableName): boolean {
  return table === "seals" || table === "adjusted" || table === "adjustments";
}
