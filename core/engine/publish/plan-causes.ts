import { mapValues } from "../../base/schema/data-type.ts";
import { intersect, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage, Slice } from "../../catalog/entries.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { jobOfSource } from "../../catalog/job/result-changes.ts";
import { type TimerTimes, timersBetween, withIdleTime } from "../../catalog/job/timers.ts";
import { subtractOffsets, unionOffsets } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { StreamTimes } from "../../catalog/stream/coverage.ts";
import { newRecordTimes, recoveriesSince, resultsChanged, rewrittenSince } from "../../catalog/stream/coverage.ts";
import { erasedTimesSince } from "../../catalog/stream/erasures.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";

/** Results that have been computed from nothing, and are about to replace the published ones. */
export interface Recomputation {
  readonly times: Ranges;
  readonly coverage: Coverage;
  readonly extents: Extents;
  /** A re-run may be for imported code, which changes results though the job's version stays the same. */
  readonly isRerun: boolean;
  /** A re-run's rows can lack records that the published ones have. With this, those count as a cause too. */
  readonly countsRecordsTakenBack?: boolean;
}

/** Where new records may be the cause of a change. At all other times the cause is new code, a re-run or a repair. */
export interface Causes {
  /** Only the records have changed at these times, so they caused every change of a row. */
  readonly recordsOnly: Ranges;
  /**
   * At these times the code may have changed too. `before` has the records that the published rows were made from. New
   * records caused a row's change only if today's code gives a different row without them.
   */
  readonly mixed: readonly { readonly times: Ranges; readonly before: Coverage }[];
  /** At these times, whatever new records didn't change is put down to an erasure. */
  readonly erased: Ranges;
}

/** Effects are called only for rows that new records changed. This finds their times from the catalog alone. */
export function planCauses(snapshot: Snapshot, job: JobSpec, recomputation: Recomputation): Causes {
  const entry = jobIn(snapshot, job);
  const { coverage, extents, isRerun } = recomputation;
  const recordsOnly: Ranges[] = [];
  const erased: Ranges[] = [];
  const mixed: Causes["mixed"][number][] = [];
  for (const slice of entry.slices) {
    const times = intersect([slice], recomputation.times);
    const published = slice.coverage ?? slice.published;
    if (!published || published.stamp === 0) {
      // Nothing has been published here yet, or the first release invalidated the slice without keeping its coverage.
      recordsOnly.push(subtract(times, entry.rebuilding));
      continue;
    }
    const goesBack = published.stamp > coverage.stamp && recomputation.countsRecordsTakenBack;
    if (times.length === 0 || (published.stamp >= coverage.stamp && !goesBack)) continue;
    // A stream that the job has only now begun to read came with the new code, and so did its history.
    const before = {
      stamp: published.stamp,
      streams: { ...coverage.streams, ...published.streams },
      horizons: coverage.horizons && { ...coverage.horizons, ...withIdleTime(entry, published, coverage).horizons },
    };
    const affectedTimes = (input: StreamTimes, timers?: TimerTimes): Ranges =>
      intersect(times, affectedBy(job.plan, input, { extents, timers }));
    erased.push(affectedTimes((source) => erasedSince(snapshot, source, before)));
    // A timer that time has reached since is news in the same way as a record.
    const touched = affectedTimes(
      (stream) => newRecordTimes(snapshot, stream, before, coverage),
      timersBetween(before, coverage),
    );
    // Another job's earlier rows are gone, so wherever records have changed those, every change is put down to them.
    const throughJobs = affectedTimes((source) =>
      jobOfSource(source) === undefined ? [] : newRecordTimes(snapshot, source, before, coverage),
    );
    const certain = union(
      throughJobs,
      intersect(touched, timesWithOneCause(snapshot, job, slice, isRerun, affectedTimes)),
    );
    recordsOnly.push(certain);
    const uncertain = subtract(touched, certain);
    if (uncertain.length > 0) mixed.push({ times: uncertain, before: withoutRecovered(snapshot, before) });
  }
  return { recordsOnly: union(...recordsOnly), mixed, erased: union(...erased) };
}

function erasedSince(snapshot: Snapshot, source: string, coverage: Coverage): Ranges {
  const results = resultsChanged(snapshot, source, coverage);
  return results ? (results.byErasure ?? []) : erasedTimesSince(snapshot, source, coverage.stamp);
}

/** The times of a slice at which nothing but records can have changed its rows. */
function timesWithOneCause(
  snapshot: Snapshot,
  job: JobSpec,
  slice: Slice,
  isRerun: boolean,
  affectedTimes: (input: StreamTimes) => Ranges,
): Ranges {
  if (slice.version !== job.version) return [];
  const stamp = (slice.coverage ?? slice.published)?.stamp ?? 0;
  // A reject is recovered when a change of the stream's columns lets its message decode. The catalog doesn't always
  // know which ones were, so with the same code every change at their times is put down to records.
  const recovered = affectedTimes((stream) =>
    union(...recoveriesSince(snapshot, stream, stamp).map(({ times }) => times)),
  );
  const { coverage } = slice;
  if (isRerun || !coverage) return recovered;
  const rewritten = affectedTimes((source) => rewrittenSince(snapshot, source, coverage));
  return union(recovered, subtract([slice], rewritten));
}

/** A coverage less the rejects that have since been recovered: it has their offsets, but its rows lacked them. */
function withoutRecovered(snapshot: Snapshot, coverage: Coverage): Coverage {
  const { stamp, streams } = coverage;
  const recoveredIn = (stream: string) =>
    unionOffsets(recoveriesSince(snapshot, stream, stamp).map(({ recovered }) => recovered ?? {}));
  return {
    ...coverage,
    streams: mapValues(streams, (offsets, stream) => subtractOffsets(offsets, recoveredIn(stream))),
  };
}
