import { mapValues } from "../../base/schema/data-type.ts";
import { intersect, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage, Slice } from "../../catalog/entries.ts";
import type { Extents } from "../../catalog/jobs/extents.ts";
import { jobIn } from "../../catalog/jobs/read.ts";
import { subtractOffsets, unionOffsets } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { StreamTimes } from "../../catalog/streams/coverage.ts";
import { newRecordTimes, recoveriesSince, rewrittenSince } from "../../catalog/streams/coverage.ts";
import { streamIn } from "../../catalog/streams/read.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";

/** Results that have been computed from nothing, and are about to replace the published ones. */
export interface Recomputation {
  readonly times: Ranges;
  readonly coverage: Coverage;
  readonly extents: Extents;
  /** A re-run may be for imported code, which changes results though the job's version stays the same. */
  readonly isRerun: boolean;
}

/** Where new records may be the cause of a change. At all other times the cause is new code, a re-run or a repair. */
export interface Causes {
  /** Nothing else has changed at these times, so every change is theirs. */
  readonly recordsOnly: Ranges;
  /**
   * Here the code may have changed too. A row's change is the records' only if today's code gives another row for the
   * records in `before`, which are those that the published rows were made from.
   */
  readonly mixed: readonly { readonly times: Ranges; readonly before: Coverage }[];
}

/** Effects are called only for rows whose records changed. This says, from the catalog alone, how to tell which. */
export function planCauses(snapshot: Snapshot, job: JobSpec, recomputation: Recomputation): Causes {
  const entry = jobIn(snapshot, job);
  const { coverage, extents, isRerun } = recomputation;
  const recordsOnly: Ranges[] = [];
  const mixed: Causes["mixed"][number][] = [];
  for (const slice of entry.slices) {
    const times = intersect([slice], recomputation.times);
    const published = slice.coverage ?? slice.published;
    if (!published || published.stamp === 0) {
      // Nothing has been published here yet, or the first release marked the slice and kept no coverage.
      recordsOnly.push(subtract(times, entry.rebuilding));
      continue;
    }
    if (times.length === 0 || published.stamp >= coverage.stamp) continue;
    // A stream that the job has only now begun to read came with the new code, and so did its history.
    const before = { ...published, streams: { ...coverage.streams, ...published.streams } };
    const within = (input: StreamTimes): Ranges => intersect(times, affectedBy(job.plan, input, { extents }));
    const touched = within((stream) => newRecordTimes(snapshot, stream, before, coverage));
    const certain = intersect(touched, timesWithOneCause(snapshot, job, slice, isRerun, within));
    recordsOnly.push(certain);
    const uncertain = subtract(touched, certain);
    if (uncertain.length > 0) mixed.push({ times: uncertain, before: withoutRecovered(snapshot, before) });
  }
  return { recordsOnly: union(...recordsOnly), mixed };
}

/** The times of a slice at which nothing but records can have changed its rows. */
function timesWithOneCause(
  snapshot: Snapshot,
  job: JobSpec,
  slice: Slice,
  isRerun: boolean,
  within: (input: StreamTimes) => Ranges,
): Ranges {
  if (slice.version !== job.version) return [];
  const stamp = (slice.coverage ?? slice.published)?.stamp ?? 0;
  // Which rejects were recovered is not always known, and with the same code it need not be.
  const recovered = within((stream) => union(...recoveriesSince(snapshot, stream, stamp).map(({ times }) => times)));
  if (isRerun || !slice.coverage) return recovered;
  const decodedAgain = within((stream) => rewrittenSince(streamIn(snapshot, stream), stamp));
  return union(recovered, subtract([slice], decodedAgain));
}

/** A reject that has since been accepted is at an offset that the coverage includes, but was in none of its rows. */
function withoutRecovered(snapshot: Snapshot, { stamp, streams }: Coverage): Coverage {
  const recoveredIn = (stream: string) =>
    unionOffsets(recoveriesSince(snapshot, stream, stamp).map(({ recovered }) => recovered ?? {}));
  return { stamp, streams: mapValues(streams, (offsets, stream) => subtractOffsets(offsets, recoveredIn(stream))) };
}
