import { allTime, intersect, type Ranges, since, union, until } from "../../base/time/ranges.ts";
import type { Snapshot } from "../snapshot.ts";
import type { JobEntry } from "./entries.ts";
import type { MirrorState, MirrorStatus } from "./mirror-state.ts";
import { isNeverComputed, neverComputedTimes } from "./slices.ts";

// What two catalogs keep when a job at one site is mirrored at another. The exported job numbers its changes, as for
// any reader, and keeps nothing for each mirror. A mirror's slices say which times it has yet to copy.

const neverHeard: MirrorState = {
  keptFrom: allTime.from,
  status: { gap: [], partial: [allTime], stale: [], outdated: [], provisional: [] },
  extent: [],
  newest: allTime.from,
  byRecords: [],
};

export function mirrorIn(snapshot: Snapshot, name: string): MirrorState {
  return snapshot.get("job", name)?.mirror ?? neverHeard;
}

/** The times that a mirror has never copied, has heard of changes at, or has copied for another declaration. */
export function uncopiedTimes({ slices, version }: JobEntry): Ranges {
  return union(slices.filter((slice) => !slice.coverage || isNeverComputed(slice) || slice.version !== version));
}

/** The times whose rows expired at the other site before the mirror had them as they last were. */
export function missedTimes(snapshot: Snapshot, name: string): Ranges {
  const slices = snapshot.get("job", name)?.slices ?? [];
  const lacking = union(slices.filter((slice) => !slice.coverage || isNeverComputed(slice)));
  return intersect(lacking, until(mirrorIn(snapshot, name).keptFrom));
}

/** The other site's status, made worse wherever the mirror lacks its rows. */
export function mirrorStatus(snapshot: Snapshot, name: string): MirrorStatus {
  const { status, problem, keptFrom } = mirrorIn(snapshot, name);
  const neverCopied = intersect(neverComputedTimes(snapshot.get("job", name)?.slices ?? []), since(keptFrom));
  return {
    ...status,
    gap: union(status.gap, missedTimes(snapshot, name)),
    // A site that gives no answer holds up only the times that it had not settled.
    partial: union(status.partial, neverCopied, problem === undefined ? [] : status.provisional),
  };
}
