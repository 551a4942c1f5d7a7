import type { Coverage, JobEntry, Revision, Slice } from "../../catalog/entries.ts";
import { includesOffsets } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import {
  batchesBetween,
  changedBetween,
  covered,
  missingHoles,
  noCoverage,
  revisedSince,
  streamIn,
} from "../../catalog/streams.ts";
import { fingerprint } from "../../plan/fingerprint.ts";
import type { JobSpec } from "../../plan/job.ts";
import { affectedBy, type StreamTimes } from "../../plan/reach.ts";
import { type Step, streamsOf } from "../../plan/step.ts";
import { allTime, intersect, type Ranges, since, subtract, union } from "../../time/ranges.ts";

export function jobIn(snapshot: Snapshot, job: Pick<JobSpec, "name" | "version">): JobEntry {
  const { name, version } = job;
  const slices = [{ ...allTime, version, coverage: noCoverage }];
  const unrun = {
    version,
    versions: [version],
    revision: 0,
    slices,
    extents: [],
    gaps: [],
    rebuilding: [],
    keptFrom: allTime.from,
  };
  return snapshot.get("job", name) ?? unrun;
}

/** Changes the slices at some times, and merges neighbours that are then alike. */
export function changeSlices(
  slices: readonly Slice[],
  times: Ranges,
  change: Partial<Pick<Slice, "version" | "coverage">>,
): Slice[] {
  const changed = (slice: Slice): Slice => {
    if (change.coverage === undefined) return { ...slice, ...change };
    const published = change.coverage === null ? (slice.coverage ?? slice.published) : undefined;
    return { ...slice, ...change, published };
  };
  const pieces = slices.flatMap((slice) => [
    ...subtract([slice], times).map((range) => ({ ...slice, ...range })),
    ...intersect([slice], times).map((range) => ({ ...changed(slice), ...range })),
  ]);
  const merged: Slice[] = [];
  for (const piece of pieces.sort((a, b) => a.from - b.from)) {
    const last = merged.at(-1);
    const isAlike =
      last?.version === piece.version &&
      last.coverage?.stamp === piece.coverage?.stamp &&
      last.published?.stamp === piece.published?.stamp;
    if (last && isAlike) merged[merged.length - 1] = { ...last, to: piece.to };
    else merged.push(piece);
  }
  return merged;
}

export interface Staleness {
  readonly slice: Slice;
  /** Its times whose results don't include all that has been read. */
  readonly stale: Ranges;
  /** Of those, the times whose earlier input changed too, so that their results can't be built upon. */
  readonly revised: Ranges;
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
    if (stale.length === 0 || coverage?.stamp === 0) return { slice, stale, revised: [], frozen: [] };
    const revised = coverage ? within((stream) => revisedSince(streamIn(snapshot, stream), coverage.stamp)) : kept;
    const vanished = affectedBy(plan, (stream) => vanishedTimes(snapshot, stream, coverage?.stamp), {
      extents,
      savedState: true,
    });
    return {
      slice,
      stale,
      revised,
      frozen: subtract(intersect(stale, union(vanished, entry.lacking ?? [])), entry.gaps),
    };
  });
}

/** The times at which a stream's rejects were decoded again and accepted, after a stamp. */
export function recoveriesSince(snapshot: Snapshot, stream: string, stamp: number): Revision[] {
  return streamIn(snapshot, stream).revisions.filter((revision) => revision.stamp > stamp && revision.recovered);
}

/** The event times of records that one coverage has and another lacks: those read since, and rejects now accepted. */
export function newRecordTimes(snapshot: Snapshot, stream: string, a: Coverage, b: Coverage): Ranges {
  const read = batchesBetween(snapshot, stream, a, b).flatMap((batch) => batch.times);
  const recoveries = a.stamp === b.stamp ? [] : recoveriesSince(snapshot, stream, Math.min(a.stamp, b.stamp));
  return union(read, ...recoveries.map(({ times }) => times));
}

export function expiredTimes(snapshot: Snapshot): StreamTimes {
  return (stream) => streamIn(snapshot, stream).expired.times;
}

/** The times of records that results made at `stamp` may include, and that no tier has any more. */
export function vanishedTimes(snapshot: Snapshot, stream: string, stamp = Infinity): Ranges {
  const entry = streamIn(snapshot, stream);
  const lost = missingHoles(entry).filter(({ readAt }) => readAt !== undefined && readAt <= stamp);
  return union(
    entry.expired.times,
    lost.map((hole) => hole.times),
  );
}

/** Differs between two snapshots if any of a job's input has gone from the tiers between them. */
export function vanishedMark(snapshot: Snapshot, { plan }: JobSpec): string {
  const gone = streamsOf(plan).map(({ name }) => [
    streamIn(snapshot, name).expired.accepted,
    vanishedTimes(snapshot, name),
  ]);
  return fingerprint(JSON.stringify(gone));
}

/** Whether results at one coverage have all that those at another do. */
export function includes(snapshot: Snapshot, coverage: Coverage, other: Coverage): boolean {
  return Object.keys(other.streams).every(
    (stream) =>
      includesOffsets(covered(coverage, stream), covered(other, stream)) &&
      !streamIn(snapshot, stream).revisions.some(({ stamp }) => stamp > coverage.stamp && stamp <= other.stamp),
  );
}
