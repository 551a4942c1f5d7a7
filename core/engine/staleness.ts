import { fingerprint } from "../base/fingerprint.ts";
import { intersect, type Ranges, since, subtract, union } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Coverage, JobEntry, Slice } from "../catalog/jobs/entries.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { changedBetween, newRecordTimes, rewrittenSince } from "../catalog/streams/coverage.ts";
import { vanishedTimes } from "../catalog/streams/holes.ts";
import { streamIn } from "../catalog/streams/read.ts";
import { affectedBy } from "../operators/common/analysis/reach.ts";
import { streamsOf } from "../operators/common/analysis/tree.ts";
import type { Step } from "../operators/step.ts";

export interface Staleness {
  readonly slice: Slice;
  /** Its times whose results don't include all that has been read. */
  readonly stale: Ranges;
  /** Of those, the times whose earlier input changed too, so that their results can't be built upon. */
  readonly rewritten: Ranges;
  /** Of those, the times whose results include input that is gone, and so are left as they are. */
  readonly frozen: Ranges;
}

/** How each of a job's slices stands against a coverage, from the catalog alone. */
export function stalenessOf(snapshot: Snapshot, plan: Step, entry: JobEntry, now: Coverage): Staleness[] {
  const { extents } = entry;
  return entry.slices.map((slice) => {
    const { coverage } = slice;
    const kept = intersect([slice], since(entry.keptFrom));
    const within = (times: (stream: string) => Ranges): Ranges => intersect(kept, affectedBy(plan, times, { extents }));
    // A change of a stream's columns is new code too, so it leaves an earlier version's results as they are.
    const changed = slice.version === entry.version ? changedBetween : newRecordTimes;
    const stale = coverage ? within((stream) => changed(snapshot, stream, coverage, now)) : kept;
    if (stale.length === 0 || coverage?.stamp === 0) return { slice, stale, rewritten: [], frozen: [] };
    const rewritten = coverage ? within((stream) => rewrittenSince(streamIn(snapshot, stream), coverage.stamp)) : kept;
    const vanished = affectedBy(plan, (stream) => vanishedTimes(snapshot, stream, coverage?.stamp), {
      extents,
      savedState: true,
    });
    return {
      slice,
      stale,
      rewritten,
      frozen: subtract(intersect(stale, union(vanished, entry.lacking ?? [])), entry.gaps),
    };
  });
}

/** Differs between two snapshots if any of a job's input has gone from the tiers between them. */
export function vanishedMark(snapshot: Snapshot, { plan }: JobSpec): string {
  const gone = streamsOf(plan).map(({ name }) => [
    streamIn(snapshot, name).expired.accepted,
    vanishedTimes(snapshot, name),
  ]);
  return fingerprint(JSON.stringify(gone));
}
