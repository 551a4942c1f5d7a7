import { conflict } from "../base/errors.ts";
import type { Lease } from "./entries.ts";
import { leaseIn } from "./leases.ts";
import type { Draft, Snapshot } from "./snapshot.ts";

/** The last time that an erasure had every copy of what it replaced deleted. */
export interface Scrub {
  /** A process that sees a new stamp empties its cache. */
  readonly stamp: number;
  /** Older snapshots may list objects that were deleted with no grace period. */
  readonly sweptAt: number;
}

export const scrubKey = ["scrub", "scrub"] as const;

/** Both stamps are 0 if there has been none. */
export function lastScrub(snapshot: Snapshot): Scrub {
  return snapshot.get(...scrubKey) ?? { stamp: 0, sweptAt: 0 };
}

export function requestScrub(draft: Draft): void {
  draft.put("scrub", "scrub", { ...lastScrub(draft), stamp: draft.stamp });
}

/** Call it before deleting objects that a reader may still want. */
export function noteEarlySweep(draft: Draft): void {
  draft.put("scrub", "scrub", { ...lastScrub(draft), sweptAt: draft.stamp });
}

/** Refuses an upload for a job by work that began before an erasure reached the job, since the scrub may be over. */
export function checkNotErasedSince(snapshot: Snapshot, key: string, began: number): void {
  const [kind, job = ""] = key.split("/");
  if (kind === "jobs" && (snapshot.get("job", job)?.erasedAt ?? 0) > began)
    throw conflict(`Records that "${job}" reads were erased while its results were being written.`);
}

/** A process that goes on running has one of these, by which an erasure knows to wait for it. */
export interface CacheLease extends Lease {
  readonly name: string;
  /** The name of the process's scratch folder. */
  readonly folder: string;
  /** The stamp of the last scrub for which it has emptied its cache. */
  readonly scrubbedAt: number;
}

export function cacheLease(id: string, folder: string, scrubbedAt: number): string {
  return `cache ${id} in ${folder} as of ${scrubbedAt}`;
}

/** They include those of processes that have died. */
export function cacheLeasesIn(snapshot: Snapshot): CacheLease[] {
  return snapshot.ids("lease").flatMap((name) => {
    const [, folder, stamp] = /^cache \S+ in (\S+) as of (\d+)$/.exec(name) ?? [];
    const lease = leaseIn(snapshot, name);
    return folder && lease ? [{ ...lease, name, folder, scrubbedAt: Number(stamp) }] : [];
  });
}
